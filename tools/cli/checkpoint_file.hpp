#pragma once

// The file of `--checkpoint`. docs/cli.md has its format.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

namespace sluice::cli {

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

/// The results in a partial output that had reached the disk.
struct synced_results {
  std::uint64_t offset = 0;  ///< Of the first, in the file.
  std::uint64_t bytes = 0;
  std::uint64_t inode = 0;
  std::uint64_t samples = 0;
};

struct saved_job {
  std::map<std::string, std::string> settings;
  std::vector<file_stamp> files;
  synced_results results;
  std::vector<std::byte> run;  ///< The library's checkpoint.
};

std::vector<std::byte> encode(const saved_job& saved);
/// Throws `error`, with `name` and the reason, if the bytes are no such file, are damaged, or have a later version.
saved_job decode(std::span<const std::byte> bytes, const std::string& name);

using read_function = std::function<void(std::uint64_t offset, std::span<std::byte> into)>;

/// The CRC-32 of 32 blocks of 4 KiB that are spread evenly from the first byte to the last, or of all of fewer bytes.
std::uint64_t checksum_of_samples(std::uint64_t bytes, const read_function& read);

}  // namespace sluice::cli
