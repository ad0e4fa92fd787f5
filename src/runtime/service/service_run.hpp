#pragma once

#include <condition_variable>
#include <set>

#include "runtime/service/transport.hpp"

namespace sluice::detail {

class producer_state;

/// What the producers of one service share. Make it with `make_run`; it ends with the last of them. Thread-safe.
class service_run {
 public:
  /// Throws `usage_error` unless the schedule names one device.
  static std::shared_ptr<const device_set> open_device(pipeline_state& of, const schedule& how);
  service_run(const std::shared_ptr<pipeline_state>& of, const schedule& how);

  [[nodiscard]] run_context& context() noexcept { return run_; }
  [[nodiscard]] detail::transport& transport() noexcept { return *transport_; }
  [[nodiscard]] overload policy() const noexcept { return policy_; }
  /// The parameters' values when the service started.
  [[nodiscard]] const std::shared_ptr<const parameter_values>& parameters() const noexcept { return parameters_; }
  void close() noexcept { transport_->close(); }

  /// Memory for a new producer's lane, or null if the pipeline remembers nothing. It is kept for the next producer,
  /// because freeing it would wait for the whole device.
  std::shared_ptr<lane_memory> lend_lane_memory();
  /// Returns the place where the producer should look for room first, away from the others.
  unsigned enrol(producer_state& added);
  void dismiss(producer_state& gone);
  /// Frees the places of all the results that have arrived, whoever they belong to.
  void sweep();
  [[nodiscard]] report read_report() const;

 private:
  run_context run_;
  overload policy_;
  std::shared_ptr<const parameter_values> parameters_;
  std::unique_ptr<detail::transport> transport_;

  std::mutex mutex_;  // Guards all below.
  std::vector<producer_state*> producers_;
  std::multiset<producer_state*> visited_;  // By a sweep, so they must stay.
  std::condition_variable visit_ended_;
  unsigned enrolled_ = 0;
  std::vector<lane_memory*> free_lanes_;
};

}  // namespace sluice::detail
