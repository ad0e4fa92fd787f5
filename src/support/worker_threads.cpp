#include "support/worker_threads.hpp"

#include <fmt/core.h>
#include <pthread.h>

#include <atomic>
#include <cstdlib>
#include <system_error>

#include "sluice/error.hpp"

namespace sluice::detail {
namespace {

constinit unsigned forks = 0;
[[maybe_unused]] const int counting_forks = pthread_atfork(nullptr, nullptr, [] { ++forks; });

}  // namespace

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

void start_detached(const char* name, std::function<void()> body) {
  static constinit std::atomic<int> running = 0;
  [[maybe_unused]] static const int registered = std::atexit([] {
    for (int waits = 0; running != 0 && waits < 1000; ++waits)
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
  });
  ++running;
  const std::shared_ptr<void> counted(nullptr, [](void*) { --running; });
  start_thread(name, [counted, run = std::move(body)](const std::stop_token&) { run(); }).detach();
}

unsigned forks_so_far() { return forks; }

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
