#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <stop_token>
#include <thread>

#include "support/host.hpp"

namespace sluice::detail {

/// Unwinds a thread whose run has stopped. The run's `stop_state` knows why.
struct stopped {};

/// How a run's threads wait: they spin for a moment, then sleep, and give up when the run stops.
struct wait_policy {
  std::stop_token stop;
  std::chrono::nanoseconds spin{0};
  bool prompt = false;  ///< Nothing else is under way to hide a late return, which is worth more wake-ups.
};

/// Returns whether `ready` came true within `limit`.
template <class Ready>
bool spin_until(Ready ready, std::chrono::nanoseconds limit) {
  if (ready()) return true;
  const auto start = std::chrono::steady_clock::now();
  do {
    for (int turn = 0; turn < 8; ++turn) {
      relax();
      if (ready()) return true;
    }
  } while (std::chrono::steady_clock::now() - start < limit);
  return false;
}

/// Waits for something that wakes nobody, such as a device. `ready` is told when to take a thorough look, which
/// is once the thread starts to sleep and then every millisecond.
/// Sleeps grow with the time waited, so they add a sixteenth to it at most, beyond the timer's slack.
template <class Ready>
void poll_until(Ready ready, const wait_policy& how) {
  using std::chrono::nanoseconds;
  if (spin_until([&] { return ready(false); }, how.spin)) return;
  std::optional<punctual_sleeps> punctual;
  if (how.prompt) punctual.emplace();
  const auto start = std::chrono::steady_clock::now();
  for (nanoseconds waited{0}, looked_after{-1'000'000};; waited = std::chrono::steady_clock::now() - start) {
    const bool thorough = waited - looked_after >= std::chrono::milliseconds(1);
    if (thorough) looked_after = waited;
    if (ready(thorough)) return;
    if (how.stop.stop_requested()) throw stopped{};
    std::this_thread::sleep_for(
        std::clamp<nanoseconds>(waited / (how.prompt ? 48 : 16), nanoseconds(4000), std::chrono::milliseconds(2)));
  }
}

/// Lets threads sleep until another changes something. Waking costs nothing while nobody sleeps.
class gate {
 public:
  /// Call after a change, which must be sequentially consistent or made under a mutex that `ready` also takes.
  void wake() {
    if (sleepers_.load() != 0) wake_sleepers();
  }

  template <class Ready>
  void wait(Ready ready, const wait_policy& how) {
    if (spin_until(ready, how.spin)) return;
    while (!sleep_unless(ready, how.stop)) {
    }
  }

  /// For threads that pass one at a time. They spin again whenever the line moves; otherwise each would have to be
  /// woken in its turn, and a line that once fell asleep would never clear.
  template <class Ready>
  void wait_in_line(Ready ready, const wait_policy& how) {
    while (!spin_until(ready, how.spin) && !sleep_unless(ready, how.stop)) {
    }
  }

 private:
  void wake_sleepers() {
    ++changes_;
    wake_all(changes_);
  }

  /// Returns true if `ready` holds, and false after a sleep.
  template <class Ready>
  bool sleep_unless(Ready& ready, const std::stop_token& stop) {
    const std::stop_callback on_stop(stop, [this] { wake_sleepers(); });
    ++sleepers_;
    const std::uint32_t seen = changes_.load();
    const bool is_ready = ready();
    const bool gives_up = stop.stop_requested();
    if (!is_ready && !gives_up) sleep_while_equal(changes_, seen);
    --sleepers_;
    if (!is_ready && gives_up) throw stopped{};
    return is_ready;
  }

  std::atomic<int> sleepers_ = 0;
  std::atomic<std::uint32_t> changes_ = 0;
};

/// A lock for sections far shorter than a sleep.
class brief_mutex {
 public:
  bool try_lock() noexcept {
    return !held_.load(std::memory_order_relaxed) && !held_.exchange(true, std::memory_order_acquire);
  }
  void lock() noexcept {
    while (!spin_until([this] { return try_lock(); }, std::chrono::microseconds(20))) std::this_thread::yield();
  }
  void unlock() noexcept { held_.store(false, std::memory_order_release); }

 private:
  std::atomic<bool> held_ = false;
};

}  // namespace sluice::detail
