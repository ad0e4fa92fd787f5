#pragma once

#include <functional>
#include <optional>
#include <thread>

#include "runtime/control/stop_state.hpp"

namespace sluice::detail {

/// A job whose stages have been started and have not been seen to end.
struct busy_job {
  double claimed_at = 0;  ///< With the position, it tells jobs apart and orders them.
  std::uint64_t position = 0;
  std::function<std::string()> stuck_in;

  [[nodiscard]] std::pair<double, std::uint64_t> age() const { return {claimed_at, position}; }
};

/// Fails a run when one job has been the oldest busy one for longer than the timeout. Later jobs may only be waiting
/// for that one, so their time does not count yet.
class watchdog {
 public:
  using probe = std::function<std::optional<busy_job>()>;

  watchdog(stop_state& stop, std::chrono::nanoseconds timeout, probe oldest_busy);

  /// Requested once the timeout has passed. From then on nobody may wait for the run's threads or its device.
  [[nodiscard]] std::stop_token timed_out() const noexcept { return timed_out_.get_token(); }

 private:
  void watch(const std::stop_token& dismissed);

  stop_state& stop_;
  std::chrono::nanoseconds timeout_;
  probe oldest_busy_;
  std::stop_source timed_out_;
  std::jthread thread_;
};

}  // namespace sluice::detail
