#pragma once

// The file of `--checkpoint`. docs/cli.md has its format.

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "support/stored_file.hpp"

namespace sluice::cli {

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
  std::string partial;         ///< The last part of the partial file's name. Version 1 has none.
};

std::vector<std::byte> encode(const saved_job& saved);
/// Throws `error`, with `name` and the reason, if the bytes are no such file, are damaged, or have a later version.
saved_job decode(std::span<const std::byte> bytes, const std::string& name);

}  // namespace sluice::cli
