#include "runtime/run/run_stats.hpp"

#include <algorithm>

namespace sluice::detail {
namespace {

constexpr std::size_t most_intervals = 50'000;
constexpr double shortest_traced_call_seconds = 200e-6;  // An ordinary launch would only crowd the timeline.

/// Every report starts with one part of each kind but the stages.
std::size_t index_of(part::kind what) { return static_cast<std::size_t>(what) - (what > part::kind::stage ? 1 : 0); }

}  // namespace

run_stats::run_stats(const execution_plan& plan, observe level)
    : plan_(plan), traces_(level == observe::trace), start_(host_seconds()) {
  using enum part::kind;
  parts_ = {{source, "source"}, {staging, "staging"}, {upload, "upload"}, {download, "download"}, {sink, "sink"}};
  if (plan_.asked.timed()) {
    part_of_operation_.resize(plan_.operations.size());
    for (const step& each : plan_.steps) {
      if (each.operation == none) continue;
      const operation& what = plan_.operations[each.operation];
      std::size_t& index = part_of_operation_[each.operation];
      if (what.what == operation::kind::copy && what.way != direction::within) {
        index = index_of(what.way == direction::up ? upload : download);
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
  for (const spent& used : ended.costs.times) add(used, ended.work);
  ended.costs.times.clear();
}

void run_stats::add(const spent& used, const job& of) {
  interval when = used.when;
  when.part = used.operation != none ? part_of_operation_[used.operation] : index_of(used.what);
  when.chunk = of.sequence;
  part& total = parts_[when.part];
  const bool is_stage = total.what == part::kind::stage;
  if (used.only_issues) {
    if (is_stage) issuing_.add(used.operation, when.start, when.end, of.count);
    if (!is_stage || when.end - when.start < shortest_traced_call_seconds) return;
  } else {
    if (total.what != part::kind::upload && total.what != part::kind::download) total.bytes += used.bytes;
    total.seconds += when.end - when.start;
    is_stage && !when.on_host ? devices_[when.device].add(used.operation, when.start, when.end, of.count)
                              : busy_[when.part].add(when.start, when.end);
  }
  if (!traces_) return;
  when.start -= start_;
  when.end -= start_;
  if (first_.size() < most_intervals) return first_.push_back(when);
  if (latest_.size() == most_intervals) latest_.pop_front();
  latest_.push_back(when);
}

void run_stats::read(report& into) const {
  into.timed = plan_.asked.timed();
  {
    const std::lock_guard lock(mutex_);
    into.parts = parts_;
    const auto credit = [&](const shared_time& shared, double part::* field, std::size_t sharers) {
      shared.divide([&](std::size_t operation, double seconds) {
        into.parts[part_of_operation_[operation]].*field += seconds / static_cast<double>(sharers);
      });
    };
    for (const auto& [number, each] : devices_) credit(each, &part::device_seconds, devices_.size());
    credit(issuing_, &part::issue_seconds, 1);
    // A stage's share may fall as more is known of it, but a metric's counter must not.
    for (std::size_t index = 0; index < parts_.size(); ++index) {
      part& each = into.parts[index];
      parts_[index].busy_seconds = each.busy_seconds =
          std::max({each.busy_seconds, busy_[index].seconds(), each.device_seconds, each.issue_seconds});
    }
    into.timeline = first_;
    into.timeline.insert(into.timeline.end(), latest_.begin(), latest_.end());
  }
  std::ranges::stable_sort(into.timeline, {}, &interval::chunk);
}

}  // namespace sluice::detail
