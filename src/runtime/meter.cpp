#include "runtime/meter.hpp"

#include <algorithm>
#include <cmath>

namespace sluice::detail {
namespace {

constexpr std::size_t most_gaps = 4096;
constexpr std::size_t most_intervals = 50'000;

// Until the meter sees it, an interval's part is an operation's index, or one of the host's kinds after this.
constexpr std::size_t first_host_part = std::size_t{1} << 32U;

// Every report starts with these.
constexpr std::array<std::pair<part::kind, const char*>, 5> common_parts{{{part::kind::source, "source"},
                                                                          {part::kind::staging, "staging"},
                                                                          {part::kind::upload, "upload"},
                                                                          {part::kind::download, "download"},
                                                                          {part::kind::sink, "sink"}}};

std::size_t index_of(part::kind what) {
  return std::ranges::find(common_parts, what, [](const auto& each) { return each.first; }) - common_parts.begin();
}

}  // namespace

unsigned& thread_row() noexcept {
  thread_local unsigned row = 0;
  return row;
}

void latency_histogram::add(double seconds) noexcept {
  int octave = 0;
  const double fraction = std::frexp(std::max(seconds / shortest_seconds, 1.0), &octave);  // From 0.5 to 1.
  const int bucket = (octave - 1) * steps_per_octave + static_cast<int>((2 * fraction - 1) * steps_per_octave);
  ++counts_[std::min<std::size_t>(bucket, counts_.size() - 1)];
  ++total_;
  worst_ = std::max(worst_, seconds);
}

void latency_histogram::add(const latency_histogram& other) noexcept {
  for (std::size_t bucket = 0; bucket < counts_.size(); ++bucket) counts_[bucket] += other.counts_[bucket];
  total_ += other.total_;
  worst_ = std::max(worst_, other.worst_);
}

latency latency_histogram::summary() const noexcept {
  const auto percentile = [&](double share) {
    const auto rank = static_cast<std::uint64_t>(std::ceil(share * static_cast<double>(total_)));
    int bucket = 0;
    for (std::uint64_t seen = counts_[0]; seen < rank; seen += counts_[bucket]) ++bucket;
    const double middle = 1 + (bucket % steps_per_octave + 0.5) / steps_per_octave;
    return std::min(worst_, std::ldexp(shortest_seconds * middle, bucket / steps_per_octave));
  };
  return {percentile(0.5), percentile(0.99), worst_};
}

host_timer::~host_timer() {
  const interval when{.part = first_host_part + index_of(what_),
                      .on_host = true,
                      .row = thread_row(),
                      .start = start_,
                      .end = host_seconds()};
  slot_.spending.push_back({when, bytes_});
}

meter::meter(const plan& running, report heading, observe level)
    : plan_(running), traces_(level == observe::trace), start_(host_seconds()), totals_(std::move(heading)) {
  totals_.timed = plan_.asked.timed;
  totals_.outputs.resize(plan_.outputs.size());
  totals_.parts.reserve(common_parts.size());
  for (const auto& [what, name] : common_parts) totals_.parts.push_back({what, name});
  if (totals_.timed) {
    part_of_operation_.resize(plan_.operations.size());
    for (const step& each : plan_.steps) {
      if (each.operation == none) continue;
      const operation& what = plan_.operations[each.operation];
      std::size_t& index = part_of_operation_[each.operation];
      if (what.what == operation::kind::copy && what.way != direction::within && totals_.device != "cpu") {
        index = index_of(what.way == direction::up ? part::kind::upload : part::kind::download);
      } else if (what.phase != 0) {
        index = part_of_operation_[each.operation - 1];
      } else {
        index = totals_.parts.size();
        totals_.parts.push_back({part::kind::stage, what.name});
      }
    }
  }
  busy_.resize(totals_.parts.size());
}

void meter::add(const slot& delivered) {
  const std::lock_guard lock(mutex_);
  const job& work = delivered.work;
  const std::uint64_t items = work.fills_gap ? 0 : delivered.tallies[0].of(stretch::owned).count;
  totals_.items += items;
  totals_.chunks += items != 0 ? 1 : 0;
  for (std::size_t output = 0; output < totals_.outputs.size(); ++output) {
    totals_.outputs[output] += delivered.results[output].bytes / plan_.source->output(output).item_bytes();
  }
  totals_.parts[index_of(part::kind::upload)].bytes += delivered.uploaded_bytes;
  totals_.parts[index_of(part::kind::download)].bytes += delivered.downloaded_bytes;
  if (work.born != 0 && items != 0) latencies_.add(host_seconds() - work.born);
  for (const spent& used : delivered.spending) add(used, work.sequence);
}

void meter::add_issued(slot& issued) {
  for (std::size_t output = 0; output < issued.results.size(); ++output) {
    const std::uint64_t items = issued.tallies[plan_.outputs[output].clock].of(stretch::owned).count;
    issued.results[output].bytes = items * plan_.source->output(output).item_bytes();
  }
  add(issued);
  issued.uploaded_bytes = issued.downloaded_bytes = 0;
}

void meter::add(spent used, std::uint64_t chunk) {
  interval& when = used.when;
  const bool later_phase = when.part < first_host_part && plan_.operations[when.part].phase != 0;
  when.part = when.part < first_host_part ? part_of_operation_[when.part] : when.part - first_host_part;
  when.chunk = chunk;
  when.start -= start_;
  when.end -= start_;
  part& total = totals_.parts[when.part];
  if (total.what != part::kind::upload && total.what != part::kind::download && !later_phase) total.bytes += used.bytes;
  total.seconds += when.end - when.start;
  busy_[when.part].add(when.start, when.end);
  total.busy_seconds = busy_[when.part].seconds();
  if (!traces_) return;
  if (totals_.timeline.size() < most_intervals) return totals_.timeline.push_back(when);
  if (latest_.size() == most_intervals) latest_.pop_front();
  latest_.push_back(when);
}

void meter::add_gap(extent lost) {
  const std::lock_guard lock(mutex_);
  totals_.dropped += lost.count;
  if (!gaps_.empty() && gaps_.back().position + gaps_.back().count == lost.position) {
    gaps_.back().count += lost.count;
    return;
  }
  if (gaps_.size() == most_gaps) gaps_.pop_front();
  gaps_.push_back(lost);
}

void meter::add_spare_bytes(std::uint64_t bytes) {
  const std::lock_guard lock(mutex_);
  totals_.spare_bytes += bytes;
}

void meter::close() {
  const std::lock_guard lock(mutex_);
  if (totals_.seconds == 0) totals_.seconds = host_seconds() - start_;
}

report meter::read() const {
  const std::lock_guard lock(mutex_);
  report now = totals_;
  if (now.seconds == 0) now.seconds = host_seconds() - start_;
  for (std::size_t input = 0; input < plan_.inputs.size(); ++input) {
    now.input_bytes += now.items * plan_.source->input(input).item_bytes();
  }
  now.latency = latencies_.summary();
  now.gaps.assign(gaps_.begin(), gaps_.end());
  now.timeline.insert(now.timeline.end(), latest_.begin(), latest_.end());
  std::ranges::stable_sort(now.timeline, {}, &interval::chunk);
  return now;
}

}  // namespace sluice::detail
