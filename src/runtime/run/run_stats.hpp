#pragma once

#include <deque>
#include <mutex>

#include "runtime/control/busy_time.hpp"
#include "runtime/exec/slot.hpp"

namespace sluice::detail {

/// Adds up where a run's time went. Thread-safe.
class run_stats {
 public:
  run_stats(const execution_plan& plan, observe level);

  /// Takes the bytes and the times that a slot's job has gathered.
  void add(slot& ended);
  /// Fills in the report's parts and timeline.
  void read(report& into) const;

 private:
  void add(const spent& used, const job& of);

  const execution_plan& plan_;
  bool traces_;
  double start_;
  std::vector<std::size_t> part_of_operation_;
  mutable std::mutex mutex_;  // Guards all below.
  mutable std::vector<part> parts_;
  std::vector<busy_time> busy_;              // For each part.
  std::map<unsigned, shared_time> devices_;  // Each is shared by the stages.
  shared_time issuing_;
  std::vector<interval> first_;
  std::deque<interval> latest_;
};

}  // namespace sluice::detail
