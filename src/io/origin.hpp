#pragma once

#include <cerrno>
#include <mutex>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "sluice/error.hpp"
#include "sluice/io/printable.hpp"

namespace sluice::io::detail {

/// The file that messages are about. Every message passes through here, so each names it and is printable.
/// A reader or writer owns one, and its parts borrow it. Any thread may use it.
class origin {
 public:
  explicit origin(std::string name) : name_(std::move(name)) {}

  /// The file is at fault.
  [[noreturn]] void fail(const std::string& cause) const { throw error(line(cause)); }
  /// The caller's options are at fault.
  [[noreturn]] void refuse(const std::string& cause) const { throw usage_error(line(cause)); }
  /// A system call has just failed.
  [[noreturn]] void fail_call(const char* doing, int code = errno) const {
    fail(std::string("cannot ") + doing + ": " + std::generic_category().message(code));
  }

  void notice(const std::string& text) {
    const std::scoped_lock lock(mutex_);
    notices_.push_back(line(text));
  }

  [[nodiscard]] std::vector<std::string> notices() const {
    const std::scoped_lock lock(mutex_);
    return notices_;
  }

 private:
  [[nodiscard]] std::string line(const std::string& text) const { return printable(name_ + ": " + text); }

  std::string name_;
  mutable std::mutex mutex_;
  std::vector<std::string> notices_;
};

}  // namespace sluice::io::detail
