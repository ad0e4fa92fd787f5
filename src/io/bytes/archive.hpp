#pragma once

#include <vector>

#include "io/bytes/input.hpp"

namespace sluice::io::detail {

/// What gzip, zstd, xz or bzip2 data unpack to. The magic must have been peeked at. Never waits.
input_ptr decompressed(const input_ptr& packed);

/// A file in a tar or zip archive.
struct archive_member {
  std::string name;
  std::size_t entry = 0;  // counts from 1, folders included
  std::uint64_t bytes = 0;
  std::optional<std::uint64_t> offset;  // if it is stored as it is
};

/// `archive` needs random access. Of several entries with one name the last counts, as it does on unpacking.
std::vector<archive_member> list_members(const input_ptr& archive);

/// A stored member keeps random access. Any other is read in order, and its checksum is verified.
input_ptr open_member(const input_ptr& archive, const archive_member& member);

}  // namespace sluice::io::detail
