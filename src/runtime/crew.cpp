#include "runtime/crew.hpp"

#include <pthread.h>

namespace sluice::detail {

void crew::start(unsigned count, std::function<void(unsigned)> task) {
  if (count == 0) return;
  while (threads_.size() < count) {
    threads_.emplace_back([this](const std::stop_token& dismissed) { serve(dismissed); });
  }
  const std::lock_guard lock(mutex_);
  task_ = std::move(task);
  unclaimed_ = unfinished_ = count;
  work_.notify_all();
}

bool crew::wait(const std::stop_token& give_up) {
  std::unique_lock lock(mutex_);
  return idle_.wait(lock, give_up, [this] { return unfinished_ == 0; });
}

void crew::wait_for(std::chrono::nanoseconds limit) {
  std::unique_lock lock(mutex_);
  idle_.wait_for(lock, limit, [this] { return unfinished_ == 0; });
}

void crew::serve(const std::stop_token& dismissed) {
  pthread_setname_np(pthread_self(), "sluice");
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
