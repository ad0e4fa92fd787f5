#pragma once

#include <atomic>
#include <stop_token>
#include <string_view>
#include <thread>

namespace sluice::cli {

/// Turns SIGINT, SIGTERM and SIGHUP into stop requests, and SIGPIPE and SIGXFSZ into failed writes. The third stop
/// request ends the process at once. Make it before any other thread, so that all inherit its signal mask.
class signals {
 public:
  signals();
  ~signals();

  [[nodiscard]] std::stop_token first() const { return first_.get_token(); }
  [[nodiscard]] std::stop_token second() const { return second_.get_token(); }
  /// 128 plus the number of the first signal, or 0 before there is one.
  [[nodiscard]] int exit_status() const { return exit_status_; }
  /// Of the first signal, or empty.
  [[nodiscard]] std::string_view name() const;

 private:
  void listen(const std::stop_token& leaving);

  std::stop_source first_;
  std::stop_source second_;
  std::atomic<int> exit_status_ = 0;
  std::jthread listener_;
};

}  // namespace sluice::cli
