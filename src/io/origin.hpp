#pragma once

#include <fmt/core.h>

#include <cerrno>
#include <filesystem>
#include <mutex>
#include <stop_token>
#include <string>
#include <system_error>
#include <vector>

#include "sluice/error.hpp"
#include "support/printable.hpp"

namespace sluice::io::detail {

/// The file that messages are about. Every message passes through here, so each names it and is printable.
/// A reader or writer owns one, and its parts borrow it. Any thread may use it.
class origin {
 public:
  explicit origin(std::string name, std::stop_token opening = {}) : stop(std::move(opening)), name_(std::move(name)) {}

  /// The file is at fault.
  template <class... Values>
  [[noreturn]] void fail(fmt::format_string<const Values&...> cause, const Values&... values) const {
    throw error(line(cause, fmt::make_format_args(values...)));
  }
  /// The caller's options are at fault.
  template <class... Values>
  [[noreturn]] void refuse(fmt::format_string<const Values&...> cause, const Values&... values) const {
    throw usage_error(line(cause, fmt::make_format_args(values...)));
  }
  /// A system call has just failed.
  [[noreturn]] void fail_call(std::string_view doing, int code = errno) const {
    fail("cannot {}: {}", doing, std::generic_category().message(code));
  }

  template <class... Values>
  void notice(fmt::format_string<const Values&...> text, const Values&... values) {
    const std::scoped_lock lock(mutex_);
    notices_.push_back(line(text, fmt::make_format_args(values...)));
  }

  [[nodiscard]] std::vector<std::string> notices() const {
    const std::scoped_lock lock(mutex_);
    return notices_;
  }

  [[nodiscard]] const std::string& name() const { return name_; }

  /// Only while the file is being opened.
  void note_file(const std::string& path) { files_.push_back(std::filesystem::absolute(path)); }
  [[nodiscard]] const std::vector<std::string>& files() const { return files_; }

  /// Ends the waits while the file is being opened.
  const std::stop_token stop;
  /// Another file goes on where this one ends.
  bool is_continued = false;

 private:
  [[nodiscard]] std::string line(fmt::string_view text, fmt::format_args values) const {
    return sluice::printable(name_ + ": " + fmt::vformat(text, values));
  }

  std::string name_;
  std::vector<std::string> files_;
  mutable std::mutex mutex_;
  std::vector<std::string> notices_;
};

}  // namespace sluice::io::detail
