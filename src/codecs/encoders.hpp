#pragma once

#include <span>

#include "codecs/buffer_pool.hpp"
#include "codecs/layout.hpp"

namespace sluice::stores::detail {

/// What a writer makes of a chunk.
enum class chunk_codec : uint8_t {
  none,
  blosc_lz4,       ///< Blosc 1 with LZ4 and bitshuffle.
  bitshuffle_lz4,  ///< HDF5's filter 32008, with blocks of 8 KiB.
  zstd,
  gzip,
  shuffled_zlib,  ///< HDF5's shuffle and gzip.
};

inline constexpr int blosc_level = 5;
inline constexpr int zstd_level = 1;
inline constexpr int gzip_level = 3;

/// The most that any of them makes of so many bytes. It is a multiple of 16.
SLUICE_FN constexpr std::size_t most_encoded_bytes(std::size_t bytes) { return (bytes + bytes / 128 + 1024) / 16 * 16; }

/// Returns the start of `room`, which has `most_encoded_bytes`, or `values` themselves. Values have 1, 2, 4, 8 or 16
/// bytes.
std::span<const std::byte> encode_chunk(chunk_codec codec, unsigned value_bytes, std::span<const std::byte> values,
                                        std::span<std::byte> room, buffer_pool& scratch);

/// Frames that follow each other, to be compressed with one of the two codecs that have LZ4.
struct encode_job {
  /// Each block has a cell of scratch memory, with its size in the first four bytes and its data from the sixteenth.
  static constexpr uint32_t cell_bytes = 16 + (most_lz4_bytes(usual_block_bytes) + 15) / 16 * 16;

  chunk_codec codec = chunk_codec::blosc_lz4;
  uint32_t value_bytes = 1;
  uint32_t frame_bytes = 0;
  uint32_t frames = 0;
  const uint8_t* values = nullptr;
  uint8_t* encoded = nullptr;  ///< With `most_encoded_bytes` for each frame.
  uint32_t* sizes = nullptr;
  uint8_t* cells = nullptr;

  [[nodiscard]] SLUICE_FN bool is_blosc() const { return codec == chunk_codec::blosc_lz4; }
  /// Filter 32008 leaves up to seven values out of its blocks.
  [[nodiscard]] SLUICE_FN uint32_t blocked_bytes() const {
    return is_blosc() ? frame_bytes : frame_bytes - frame_bytes % (8 * value_bytes);
  }
  [[nodiscard]] SLUICE_FN uint32_t blocks() const {
    return (blocked_bytes() + usual_block_bytes - 1) / usual_block_bytes;
  }
  [[nodiscard]] SLUICE_FN uint8_t* cell(uint32_t frame, uint32_t block) const {
    return cells + (std::size_t{frame} * blocks() + block) * cell_bytes;
  }
};

/// Queues the kernels. A frame must have a whole block at least.
void encode_on_gpu(const encode_job& job, cuda_stream stream);
/// The same work with the libraries, for the simulated device.
void encode_on_cpu(const encode_job& job);

}  // namespace sluice::stores::detail
