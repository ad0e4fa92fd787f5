#pragma once

#include <cerrno>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <system_error>

#include "sluice/io/stream_format.hpp"
#include "support/file_descriptor.hpp"

namespace bench {

/// Passes on what a system call returned, or throws its `errno`.
template <class T>
T checked(T result, const char* doing) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), doing);
  return result;
}

/// A file or a socket whose failures throw.
class descriptor : public sluice::file_descriptor {
 public:
  using file_descriptor::file_descriptor;
  descriptor(const std::string& path, int flags);

  void read_at(std::uint64_t offset, std::span<std::byte> into) const;
  void write_at(std::uint64_t offset, std::span<const std::byte> bytes) const;
};

/// A new folder under TMPDIR, which is removed with all that it holds.
class scratch_folder {
 public:
  scratch_folder();
  scratch_folder(const scratch_folder&) = delete;
  scratch_folder& operator=(const scratch_folder&) = delete;
  ~scratch_folder();

  std::string operator/(const std::string& name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

inline constexpr std::size_t file_block_bytes = std::size_t{1} << 20U;

/// Calls `body(thread, offset, bytes)` for each block of a file of that size, on a thread for each core.
void for_each_block(std::size_t file_bytes, const std::function<void(unsigned, std::size_t, std::size_t)>& body);

/// Writes a file in the format that its extension names, and returns its path.
std::string save(const std::string& path, std::span<const std::byte> samples, const sluice::io::stream_format& format);

}  // namespace bench
