#pragma once

// Makes a file of chunks that have been written already into an HDF5 file. The library only ever writes to memory, so
// it holds up no thread, and no full disk or crash can leave it with a file that it cannot close.

#include <vector>

#include "codecs/encoders.hpp"
#include "sluice/io/sample_type.hpp"
#include "stores/hdf5/library.hpp"

namespace sluice::hdf5::detail {

/// What is left free for the superblock, before the first chunk.
inline constexpr std::size_t head_bytes = 4096;

struct written_chunk {
  std::uint64_t offset = 0;
  std::uint64_t bytes = 0;  ///< 0 if it has not been written.
};

struct written_dataset {
  std::string path;
  io::sample_type type = io::sample_type::u8;
  extents shape;  ///< Empty for a single value, which lies uncompressed at the start of the first chunk.
  chunk_grid grid;
  chunk_codec codec = chunk_codec::none;
  std::span<const written_chunk> chunks;
  std::uint64_t end = head_bytes;  ///< Of the last in the file.
};

struct metadata {
  std::vector<std::byte> head;  ///< For the start of the file.
  std::vector<std::byte> tail;  ///< To follow the chunks.
};

/// Throws `error` about `title` if the library refuses.
metadata metadata_for(const written_dataset& written, const std::string& title);

}  // namespace sluice::hdf5::detail
