#pragma once

#include <filesystem>

#include "cli/checkpoint_file.hpp"
#include "support/file_descriptor.hpp"

namespace sluice::cli {

/// An open file or folder, for data that must survive a crash. Its failures throw `error`, with its name.
class stored_file {
 public:
  /// `flags` are those of `open`.
  stored_file(std::filesystem::path path, int flags);

  void read_at(std::uint64_t offset, std::span<std::byte> into) const;
  void write_at(std::uint64_t offset, std::span<const std::byte> bytes) const;
  void resize(std::uint64_t bytes) const;
  /// Waits until what was written is on the disk.
  void sync() const;
  /// Throws if another process has the lock, which lasts until this one closes the file or dies.
  void lock() const;
  /// Replaces whatever has that name. The name is on the disk after `sync_folder_of`.
  void rename(const std::filesystem::path& to);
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

}  // namespace sluice::cli
