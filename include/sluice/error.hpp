#pragma once

#include <cstdint>
#include <exception>
#include <stdexcept>
#include <string>
#include <utility>

namespace sluice {

/// The base of everything that sluice throws.
class error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A definition, schedule or argument was refused before any data moved.
class usage_error : public error {
 public:
  using error::error;
};

/// A run stopped early because a source, stage, sink or device call failed.
class run_error : public error {
 public:
  run_error(const std::string& reason, std::string where, std::uint64_t position, std::uint64_t delivered,
            std::exception_ptr cause)
      : error(where + " failed at item " + std::to_string(position) + ": " + reason + " (results of the first " +
              std::to_string(delivered) + " input items were delivered)"),
        where_(std::move(where)),
        position_(position),
        delivered_(delivered) {
    cause_ = std::move(cause);
  }

  /// The part that failed, such as `stage 'C'` or `sink 'Result'`.
  [[nodiscard]] const std::string& where() const noexcept { return where_; }
  /// The first input item of the chunk that failed.
  [[nodiscard]] std::uint64_t position() const noexcept { return position_; }
  /// How many input items, from the start, have complete and correct results.
  [[nodiscard]] std::uint64_t delivered() const noexcept { return delivered_; }
  /// The exception that the failing part threw, for `std::rethrow_exception`.
  [[nodiscard]] std::exception_ptr cause() const noexcept { return cause_; }

 private:
  std::string where_;
  std::uint64_t position_;
  std::uint64_t delivered_;
  std::exception_ptr cause_;
};

/// The run was cancelled, so this call could not do its work.
class cancelled : public error {
 public:
  cancelled() : error("the run was cancelled") {}
};

}  // namespace sluice
