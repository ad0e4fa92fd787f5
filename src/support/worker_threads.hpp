#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <stop_token>
#include <thread>
#include <vector>

namespace sluice::detail {

/// Starts a named thread. Throws `error` if the process may have no more.
std::jthread start_thread(const char* name, std::function<void(const std::stop_token&)> body);

/// Starts a thread that nobody joins. The process's exit waits a second for it, so that it is not still in CUDA's calls
/// while that unloads. CUDA must have been started first, since exit handlers run in reverse.
void start_detached(const char* name, std::function<void()> body);

/// Rises in a forked child, which has lost its parent's threads. Unlike `getpid`, it makes no system call.
unsigned forks_so_far();

/// Threads that sleep between runs. They are real threads and no oneTBB tasks, because they wait for devices,
/// sockets and each other, and a waiting task would hold its worker.
class worker_threads {
 public:
  worker_threads() = default;
  worker_threads(const worker_threads&) = delete;
  worker_threads& operator=(const worker_threads&) = delete;

  /// Has `count` threads each call `task`, which must not throw, with a number from 1 up. They must all be idle.
  void start(unsigned count, std::function<void(unsigned)> task);
  /// Waits until all are idle. Returns false if `give_up` came first.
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
