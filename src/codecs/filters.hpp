#pragma once

// The filters that sluice undoes itself, so that any thread can, and so that no plug-in is needed.

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "codecs/buffer_pool.hpp"

namespace sluice::stores::detail {

struct filter {
  enum class kind : std::uint8_t {
    zlib,  ///< What HDF5 calls gzip.
    gzip,
    shuffle,
    fletcher32,
    crc32c,
    lz4,        ///< In the blocks of HDF5's filter.
    sized_lz4,  ///< One block after its decoded size, as numcodecs has it.
    lzf,
    zstd,
    blosc,
    bitshuffle,
    bitshuffle_lz4,
    bitshuffle_zstd,
  };

  kind what = kind::zlib;
  std::uint32_t value_bytes = 1;  ///< For the shuffles.
  std::uint32_t block_bytes = 0;  ///< For bitshuffle. A compressed chunk's own header wins.

  bool operator==(const filter&) const = default;
};

/// One of HDF5's, or nothing if it must be left to that library.
std::optional<filter> known_filter(int id, std::span<const unsigned> parameters);

/// More than any filters make of a chunk.
constexpr std::size_t most_filtered_bytes(std::size_t chunk_bytes) { return 2 * chunk_bytes + 4096; }

/// Thrown with what follows a chunk's name in an error.
struct damaged_chunk {
  std::string reason;
};

std::uint32_t crc32c(std::span<const std::byte> bytes);

/// Undoes the filters, of which there are 32 at most, but for those whose bit in `skipped` is set, and fills all of
/// `into`.
void undo_filters(std::span<const filter> filters, std::uint32_t skipped, std::span<const std::byte> stored,
                  std::span<std::byte> into, buffer_pool& scratch);

}  // namespace sluice::stores::detail
