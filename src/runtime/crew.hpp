#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <stop_token>
#include <thread>
#include <vector>

namespace sluice::detail {

/// Threads that sleep between runs. They are real threads and no oneTBB tasks, because they wait for devices,
/// sockets and each other, and a waiting task would hold its worker.
class crew {
 public:
  crew() = default;
  crew(const crew&) = delete;
  crew& operator=(const crew&) = delete;

  /// Has `count` threads each call `task`, which must not throw, with a number from 1 up. The crew must be idle.
  void start(unsigned count, std::function<void(unsigned)> task);
  /// Waits until the crew is idle. Returns false if `give_up` came first.
  bool wait(const std::stop_token& give_up = {});
  void wait_for(std::chrono::nanoseconds limit);

 private:
  void serve(const std::stop_token& dismissed);

  std::mutex mutex_;
  std::condition_variable_any work_;
  std::condition_variable_any idle_;
  std::function<void(unsigned)> task_;
  unsigned unclaimed_ = 0;
  unsigned unfinished_ = 0;
  std::vector<std::jthread> threads_;  // Last, so that they are joined first.
};

}  // namespace sluice::detail
