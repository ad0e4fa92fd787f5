#pragma once

#include <pthread.h>

#include <memory>

namespace sluice {

/// Registered when the program loads, since a `fork` that has begun misses handlers that come later. A recursive mutex
/// knows its owner, and a child's thread is another one, so the child gets a fresh mutex.
template <auto& Mutex>
inline const int fork_handlers =
    pthread_atfork([] { Mutex.lock(); }, [] { Mutex.unlock(); }, [] { std::construct_at(&Mutex); });

/// Returns the mutex, which `fork` holds. So a child never finds it locked, or what it guards half changed.
template <auto& Mutex>
auto& held_during_fork() {
  static_cast<void>(fork_handlers<Mutex>);
  return Mutex;
}

}  // namespace sluice
