#pragma once

#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

namespace sluice {

/// Owns a file descriptor. What can fail returns 0 or an `errno`, for the caller to name the file.
class file_descriptor {
 public:
  explicit file_descriptor(int number = -1) : number_(number) {}
  file_descriptor(file_descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  file_descriptor& operator=(file_descriptor other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~file_descriptor() {
    if (number_ >= 0) ::close(number_);
  }

  explicit operator bool() const { return number_ >= 0; }
  [[nodiscard]] int get() const { return number_; }

  /// Fills all of `into`. Fails with `ENODATA` if the file ends first.
  [[nodiscard]] int read_at(std::uint64_t offset, std::span<std::byte> into) const {
    return transfer(::pread, offset, into, ENODATA);
  }

  [[nodiscard]] int write_at(std::uint64_t offset, std::span<const std::byte> bytes) const {
    return transfer(::pwrite, offset, bytes, ENOSPC);
  }

  /// For a file that was written: a full disk may show only now.
  [[nodiscard]] int close() {
    return number_ < 0 || ::close(std::exchange(number_, -1)) == 0 || errno == EINTR ? 0 : errno;
  }

 private:
  template <class Call, class Byte>
  int transfer(Call call, std::uint64_t offset, std::span<Byte> bytes, int code_at_end) const {
    while (!bytes.empty()) {
      const ssize_t count = call(number_, bytes.data(), bytes.size(), static_cast<off_t>(offset));
      if (count < 0 && errno == EINTR) continue;
      if (count <= 0) return count == 0 ? code_at_end : errno;
      offset += count;
      bytes = bytes.subspan(count);
    }
    return 0;
  }

  int number_;
};

}  // namespace sluice
