#pragma once

// A buffer of Blosc 1 is a header, the start of each block, and the blocks in any order. A block is shuffled as a
// whole, and then either compressed as one stream or split into one for each byte of a value. A stream follows its
// length, and is stored as it is if that is its decoded size. Numbers have four bytes and are little-endian.

#include "codecs/layout.hpp"

namespace sluice::stores::detail {

struct blosc_header {
  static constexpr uint32_t size = 16;
  static constexpr uint8_t version = 2;
  static constexpr uint8_t lz4_version = 1;
  // The flags.
  static constexpr uint8_t byte_shuffle = 1;
  static constexpr uint8_t copied = 2;  ///< The values follow the header as they are.
  static constexpr uint8_t bit_shuffle = 4;
  static constexpr uint8_t reserved = 8;
  static constexpr uint8_t unsplit = 16;
  static constexpr uint8_t lz4 = 1U << 5U;
  static constexpr uint8_t compressor = 7U << 5U;

  /// `found` says whether the rest can be trusted, for a frame that must decode to `decoded_bytes`.
  SLUICE_FN blosc_header(const uint8_t* frame, std::size_t frame_bytes, uint32_t decoded_bytes) {
    if (frame_bytes < size) return;
    flags = frame[2];
    value_bytes = frame[3];
    bytes = little_endian_32(frame + 4);
    block_bytes = little_endian_32(frame + 8);
    stored_bytes = little_endian_32(frame + 12);
    if (frame[0] != version || has(reserved) || value_bytes == 0 || block_bytes == 0 || block_bytes > bytes) {
      found = damage::header;
    } else if (bytes != decoded_bytes) {
      found = damage::frame_size;
    } else if (!has(copied) && ((flags & compressor) != lz4 || frame[1] != lz4_version)) {
      found = damage::compressor;
    } else if (stored_bytes <= frame_bytes && stored_bytes >= size + (has(copied) ? bytes : 4 * uint64_t{blocks()})) {
      found = damage::none;
    }
  }

  /// For unsplit blocks with bitshuffle and LZ4.
  static SLUICE_FN void put(uint8_t* frame, const frame_layout& layout, uint32_t frame_bytes) {
    put_little_endian_32(
        frame, layout.value_bytes << 24U | (lz4 | unsplit | bit_shuffle) << 16U | lz4_version << 8U | version);
    put_little_endian_32(frame + 4, layout.bytes);
    put_little_endian_32(frame + 8, layout.block_bytes);
    put_little_endian_32(frame + 12, frame_bytes);
  }

  [[nodiscard]] SLUICE_FN bool has(uint8_t flag) const { return (flags & flag) != 0; }
  [[nodiscard]] SLUICE_FN uint32_t blocks() const { return (bytes - 1) / block_bytes + 1; }
  [[nodiscard]] SLUICE_FN uint32_t bytes_of(uint32_t block) const {
    const uint32_t left = bytes - block * block_bytes;
    return left < block_bytes ? left : block_bytes;
  }
  /// Of a whole block. A shorter one at the end is never split.
  [[nodiscard]] SLUICE_FN uint32_t streams() const {
    return !has(unsplit) && value_bytes <= 16 && block_bytes / value_bytes >= 128 ? value_bytes : 1;
  }

  damage found = damage::cut_off;
  uint32_t flags = 0;
  uint32_t value_bytes = 0;
  uint32_t bytes = 0;
  uint32_t block_bytes = 0;
  uint32_t stored_bytes = 0;
};

}  // namespace sluice::stores::detail
