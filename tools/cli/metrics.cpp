#include "cli/metrics.hpp"

#include <condition_variable>
#include <mutex>

#include "cli/console.hpp"
#include "sluice/inspect/metrics.hpp"
#include "sluice/io/output_file.hpp"

namespace sluice::cli {

metrics_file::metrics_file(const request& asked, const inputs& watched, std::stop_token interrupt)
    : asked_(asked), watched_(watched), interrupt_(std::move(interrupt)) {
  write();
  refresher_ = std::jthread([this](const std::stop_token& ended) { refresh_until(ended); });
}

metrics_file::~metrics_file() {
  refresher_ = {};
  try_write();
}

void metrics_file::end_with(const report& done) {
  refresher_ = {};
  latest_ = done;
}

void metrics_file::refresh_until(const std::stop_token& ended) {
  std::mutex mutex;
  std::condition_variable_any sleeper;
  std::unique_lock lock(mutex);
  while (!sleeper.wait_for(lock, ended, std::chrono::seconds(1), [&] { return ended.stop_requested(); })) {
    std::vector<report> running = watched_.job().pipeline.reports();
    // The merging of ranges is a run too, and counts from zero.
    if (!running.empty() && running.front().items >= latest_.items) latest_ = std::move(running.front());
    try_write();
  }
}

void metrics_file::write() const {
  const std::string text = inspect::to_prometheus(latest_) + watched_.counters_as_metrics();
  io::output_file file(asked_.metrics, interrupt_);
  file.write(std::as_bytes(std::span(text)), interrupt_);
  file.commit();
}

void metrics_file::try_write() noexcept {
  try {
    write();
  } catch (const std::exception& failure) {
    if (!std::exchange(has_failed_, true)) say(std::string("the metrics are out of date: ") + failure.what());
  }
}

}  // namespace sluice::cli
