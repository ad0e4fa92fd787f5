#pragma once

#include <pthread.h>

#include <memory>

namespace sluice {

/// Returns the mutex, which `fork` holds from now on. So a child never finds it locked, or what it guards half changed.
template <auto& Mutex>
auto& held_during_fork() {
  // A recursive mutex knows its owner, and a child's thread is another one, so the child gets a fresh mutex.
  [[maybe_unused]] static const int registered =
      pthread_atfork([] { Mutex.lock(); }, [] { Mutex.unlock(); }, [] { std::construct_at(&Mutex); });
  return Mutex;
}

}  // namespace sluice
