#pragma once

#include <poll.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <optional>
#include <stop_token>

#include "net/socket_calls.hpp"
#include "support/waiter.hpp"

namespace sluice::net::detail {

using clock = std::chrono::steady_clock;

/// `start + length`, or the end of time if that would overflow.
inline clock::time_point after(clock::time_point start, clock::duration length) {
  return length < clock::time_point::max() - start ? start + length : clock::time_point::max();
}

/// The two ways in which a live input ends from our side: on request and after a silence.
/// All but `request` belong to the reading thread.
class ending {
 public:
  explicit ending(std::optional<std::chrono::nanoseconds> idle) : idle_(idle.value_or(clock::duration::max())) {}

  void request() noexcept {
    requested_ = true;
    waiter_.wake();
  }
  [[nodiscard]] bool requested() const { return requested_; }

  void heard(clock::time_point now) { silent_at_ = after(now, idle_); }

  /// Whether the silence has lasted too long. Ask only on finding the socket empty; the first call starts the clock.
  [[nodiscard]] bool silent(clock::time_point now) {
    if (!silent_at_) heard(now);
    return now >= *silent_at_;
  }

  /// Sleeps until there is something to read, or a reason to look at the deadline, `stop` or this ending.
  void wait(const file_descriptor& socket, clock::time_point deadline, const std::stop_token& stop) {
    waiter_.wait(socket, POLLIN, std::min(deadline, silent_at_.value_or(deadline)), stop);
  }

 private:
  clock::duration idle_;
  std::optional<clock::time_point> silent_at_;
  std::atomic<bool> requested_ = false;
  waiter waiter_;
};

}  // namespace sluice::net::detail
