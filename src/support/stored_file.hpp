#pragma once

#include <array>
#include <filesystem>
#include <functional>
#include <vector>

#include "support/byte_fields.hpp"
#include "support/file_descriptor.hpp"

namespace sluice {

/// What tells that a file is still the same. Times are in nanoseconds.
struct file_stamp {
  std::uint64_t bytes = 0;
  std::uint64_t modified = 0;
  std::uint64_t born = 0;  ///< Or 0 where the file system does not say.
  std::uint64_t changed = 0;
  std::uint64_t samples = 0;  ///< See `checksum_of_samples`.

  /// A faithful copy counts as the same, but not a file that was written in place and then given its old time.
  [[nodiscard]] bool is_same_as(const file_stamp& before) const {
    return bytes == before.bytes && modified == before.modified && samples == before.samples &&
           (born == 0 || born != before.born || changed == before.changed);
  }
};

/// A count, and then the fields of each.
void put_stamps(detail::field_writer& to, const std::vector<file_stamp>& stamps);
std::vector<file_stamp> take_stamps(detail::field_reader& from);

/// CRC-32.
std::uint64_t checksum_of(std::span<const std::byte> bytes);

using read_function = std::function<void(std::uint64_t offset, std::span<std::byte> into)>;

/// That of 32 blocks of 4 KiB that are spread evenly from the first byte to the last, or of all of fewer bytes.
std::uint64_t checksum_of_samples(std::uint64_t bytes, const read_function& read);

/// Whether it is a regular file, or a link to one.
bool is_file(const std::filesystem::path& path);

/// Equal for all the names of one regular file, also of one that is yet to be made. Empty for a device or a pipe.
std::string identity_of(const std::filesystem::path& path);

/// An open file or folder, for data that must survive a crash. Its failures throw `error`, with its name.
class stored_file {
 public:
  /// `flags` are those of `open`.
  stored_file(std::filesystem::path path, int flags);

  [[nodiscard]] const std::filesystem::path& path() const noexcept { return path_; }
  void read_at(std::uint64_t offset, std::span<std::byte> into) const;
  void write_at(std::uint64_t offset, std::span<const std::byte> bytes) const;
  void resize(std::uint64_t bytes) const;
  /// Waits until what was written is on the disk.
  void sync() const;
  /// Throws if another process has the lock, which lasts until this one closes the file or dies.
  void lock() const;
  /// Replaces whatever has that name. The name is on the disk after `sync_folder_of`.
  void rename(const std::filesystem::path& to);
  /// Notes a text with the file, where the file system can. An empty one removes it.
  void set_label(const std::string& text) const;
  [[nodiscard]] bool has_label(const std::string& text) const;
  /// Takes the owner and the permissions of that file, if there is one, as far as that is allowed.
  void take_access_of(const std::filesystem::path& model) const;

  [[nodiscard]] std::uint64_t size() const;
  [[nodiscard]] std::uint64_t inode() const;
  [[nodiscard]] std::uint64_t checksum_of_samples(std::uint64_t offset, std::uint64_t bytes) const;
  [[nodiscard]] file_stamp stamp() const;

 private:
  void check(int code, const char* doing) const;

  std::filesystem::path path_;
  file_descriptor file_;
};

void sync_folder_of(const std::filesystem::path& path);

/// Reserves a name on this machine for as long as the result is open, without making or touching a file of that name.
/// Throws `error` if it is reserved already.
file_descriptor reserve_name(const std::filesystem::path& path);

}  // namespace sluice
