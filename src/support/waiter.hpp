#pragma once

#include <chrono>
#include <stop_token>

#include "support/file_descriptor.hpp"

namespace sluice {

/// Lets one thread sleep on a pipe or a socket, and any other wake it.
class waiter {
 public:
  waiter();

  /// Sleeps until `file` has one of the poll `events` or an error, which returns true, or until the deadline,
  /// a stop request, a signal or `wake`.
  bool wait(const file_descriptor& file, short events, std::chrono::steady_clock::time_point deadline,
            const std::stop_token& stop);

  /// Sleeps until `file` is ready, or throws `cancelled`.
  void wait_or_cancel(const file_descriptor& file, short events, const std::stop_token& stop);

  /// Ends the current wait, or else the next. Safe in a signal handler.
  void wake() noexcept;

 private:
  file_descriptor event_;
};

}  // namespace sluice
