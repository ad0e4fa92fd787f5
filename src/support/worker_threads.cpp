#include "support/worker_threads.hpp"

#include <fmt/core.h>
#include <pthread.h>

#include <system_error>

#include "sluice/error.hpp"

namespace sluice::detail {

std::jthread start_thread(const char* name, std::function<void(const std::stop_token&)> body) {
  try {
    return std::jthread([name, run = std::move(body)](const std::stop_token& dismissed) {
      pthread_setname_np(pthread_self(), name);
      run(dismissed);
    });
  } catch (const std::system_error& refused) {
    throw error(
        fmt::format("cannot start a thread ({}); raise the limit on threads or on address space, or give the schedule "
                    "fewer threads",
                    refused.what()));
  }
}

void worker_threads::start(unsigned count, std::function<void(unsigned)> task) {
  if (count == 0) return;
  while (threads_.size() < count) {
    threads_.push_back(start_thread("sluice", [this](const std::stop_token& dismissed) { serve(dismissed); }));
  }
  const std::lock_guard lock(mutex_);
  task_ = std::move(task);
  unclaimed_ = unfinished_ = count;
  work_.notify_all();
}

bool worker_threads::wait(const std::stop_token& give_up) {
  std::unique_lock lock(mutex_);
  return idle_.wait(lock, give_up, [this] { return unfinished_ == 0; });
}

void worker_threads::wait_for(std::chrono::nanoseconds limit) {
  std::unique_lock lock(mutex_);
  idle_.wait_for(lock, limit, [this] { return unfinished_ == 0; });
}

void worker_threads::serve(const std::stop_token& dismissed) {
  std::unique_lock lock(mutex_);
  while (work_.wait(lock, dismissed, [this] { return unclaimed_ != 0; })) {
    const unsigned number = unclaimed_--;
    lock.unlock();
    task_(number);
    lock.lock();
    if (--unfinished_ == 0) idle_.notify_all();
  }
}

}  // namespace sluice::detail
