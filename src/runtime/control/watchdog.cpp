#include "runtime/control/watchdog.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "support/worker_threads.hpp"

namespace sluice::detail {

watchdog::watchdog(stop_state& stop, std::chrono::nanoseconds timeout, probe oldest_busy)
    : stop_(stop),
      timeout_(timeout),
      oldest_busy_(std::move(oldest_busy)),
      thread_(start_thread("sluice watchdog", [this](const std::stop_token& dismissed) { watch(dismissed); })) {}

void watchdog::watch(const std::stop_token& dismissed) {
  using std::chrono::nanoseconds;
  const auto period = std::clamp<nanoseconds>(timeout_ / 8, std::chrono::microseconds(1), std::chrono::seconds(1));
  std::mutex mutex;
  std::condition_variable_any never;
  std::unique_lock lock(mutex);
  std::optional<busy_job> oldest;
  // It counts its own periods, since the clock goes on while the process is suspended and no stage can.
  for (nanoseconds watched{0}; !oldest || watched < timeout_;) {
    if (never.wait_for(lock, dismissed, period, [&] { return dismissed.stop_requested(); })) return;
    const std::optional<busy_job> before = std::move(oldest);
    oldest = oldest_busy_();
    watched = oldest && before && oldest->age() == before->age() ? watched + period : nanoseconds(0);
  }
  const double limit = std::chrono::duration<double>(timeout_).count();
  failure stuck =
      failure_of("the run", oldest->position, fmt::format("it did not end within the timeout of {:g} s", limit));
  stop_.guard([&] { stuck.where = oldest->stuck_in(); });
  // Marked before the stop, so that whoever the stop wakes knows not to wait for the device.
  stop_.fail(std::move(stuck), [this] { timed_out_.request_stop(); });
  timed_out_.request_stop();  // The run may have stopped for another reason first.
}

}  // namespace sluice::detail
