#include "runtime/run/run_stats.hpp"

#include <algorithm>
#include <array>

namespace sluice::detail {
namespace {

constexpr std::size_t most_intervals = 50'000;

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

run_stats::run_stats(const execution_plan& plan, observe level)
    : plan_(plan), traces_(level == observe::trace), start_(host_seconds()) {
  parts_.reserve(common_parts.size());
  for (const auto& [what, name] : common_parts) parts_.push_back({what, name});
  if (plan_.asked.timed()) {
    part_of_operation_.resize(plan_.operations.size());
    for (const step& each : plan_.steps) {
      if (each.operation == none) continue;
      const operation& what = plan_.operations[each.operation];
      std::size_t& index = part_of_operation_[each.operation];
      if (what.what == operation::kind::copy && what.way != direction::within) {
        index = index_of(what.way == direction::up ? part::kind::upload : part::kind::download);
      } else if (what.phase != 0) {
        index = part_of_operation_[each.operation - 1];
      } else {
        index = parts_.size();
        parts_.push_back({part::kind::stage, what.name});
      }
    }
  }
  busy_.resize(parts_.size());
}

void run_stats::add(slot& ended) {
  const std::lock_guard lock(mutex_);
  parts_[index_of(part::kind::upload)].bytes += std::exchange(ended.costs.uploaded_bytes, 0);
  parts_[index_of(part::kind::download)].bytes += std::exchange(ended.costs.downloaded_bytes, 0);
  for (const spent& used : ended.costs.times) add(used, ended.work.sequence);
  ended.costs.times.clear();
}

void run_stats::add(const spent& used, std::uint64_t chunk) {
  interval when = used.when;
  when.part = used.operation != none ? part_of_operation_[used.operation] : index_of(used.what);
  when.chunk = chunk;
  when.start -= start_;
  when.end -= start_;
  part& total = parts_[when.part];
  const bool later_phase = used.operation != none && plan_.operations[used.operation].phase != 0;
  if (total.what != part::kind::upload && total.what != part::kind::download && !later_phase) total.bytes += used.bytes;
  total.seconds += when.end - when.start;
  busy_[when.part].add(when.start, when.end);
  if (!traces_) return;
  if (first_.size() < most_intervals) return first_.push_back(when);
  if (latest_.size() == most_intervals) latest_.pop_front();
  latest_.push_back(when);
}

void run_stats::read(report& into) const {
  into.timed = plan_.asked.timed();
  {
    const std::lock_guard lock(mutex_);
    into.parts = parts_;
    for (std::size_t index = 0; index < parts_.size(); ++index) into.parts[index].busy_seconds = busy_[index].seconds();
    into.timeline = first_;
    into.timeline.insert(into.timeline.end(), latest_.begin(), latest_.end());
  }
  std::ranges::stable_sort(into.timeline, {}, &interval::chunk);
}

}  // namespace sluice::detail
