#pragma once

// The file of `--checkpoint`. docs/cli.md has its format.

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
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
/// Nothing if the file is missing or empty. Throws `error`, with its name and the reason, if it is no such file, is
/// damaged, or has a later version.
std::optional<saved_job> read_job(const std::string& name);

}  // namespace sluice::cli
