#pragma once

// A frame of filter 32008 is a header of 12 bytes, which gives its decoded size and its block size, and then its
// blocks. Each block is a length of 4 bytes and an LZ4 block, which decodes to bit planes: plane 8 j + k holds bit k of
// byte j of every value. The last block may be shorter, and up to seven values follow it as they are. Numbers are
// big-endian.

#include <cstddef>
#include <cstdint>

#include "sluice/device/call.hpp"

namespace sluice::stores::detail {

using std::int16_t;
using std::uint16_t;
using std::uint32_t;
using std::uint64_t;
using std::uint8_t;

inline constexpr uint32_t frame_header_bytes = 12;
inline constexpr uint32_t block_header_bytes = 4;
inline constexpr uint32_t usual_block_bytes = 8192;

constexpr bool is_block_size(uint64_t bytes, uint32_t value_bytes) {
  return bytes != 0 && bytes % (8 * value_bytes) == 0 && bytes <= uint32_t{1} << 30U;
}

/// The most that LZ4 can make of so many bytes.
SLUICE_FN constexpr uint32_t most_lz4_bytes(uint32_t bytes) { return bytes + bytes / 255 + 2; }

SLUICE_FN inline uint32_t big_endian_32(const uint8_t* at) {
  return uint32_t{at[0]} << 24U | uint32_t{at[1]} << 16U | uint32_t{at[2]} << 8U | at[3];
}

SLUICE_FN inline uint32_t little_endian_32(const uint8_t* at) {
  return uint32_t{at[3]} << 24U | uint32_t{at[2]} << 16U | uint32_t{at[1]} << 8U | at[0];
}

SLUICE_FN inline uint64_t big_endian_64(const uint8_t* at) {
  return uint64_t{big_endian_32(at)} << 32U | big_endian_32(at + 4);
}

SLUICE_FN inline void put_big_endian_32(uint8_t* at, uint32_t number) {
  for (uint32_t byte = 0; byte < 4; ++byte) at[3 - byte] = static_cast<uint8_t>(number >> 8 * byte);
}

SLUICE_FN inline void put_little_endian_32(uint8_t* at, uint32_t number) {
  for (uint32_t byte = 0; byte < 4; ++byte) at[byte] = static_cast<uint8_t>(number >> 8 * byte);
}

/// What is wrong with a frame. It is the code of a fault.
enum class damage : uint8_t { none, cut_off, frame_size, block_size, block, header, compressor };

struct frame_layout {
  uint32_t value_bytes = 1;  ///< 1, 2, 4, 8 or 16.
  uint32_t byte_flip = 0;    ///< Byte j of a value is stored as byte `j ^ byte_flip`.
  uint32_t bytes = 0;
  uint32_t block_bytes = 0;
  bool is_blosc =
      false;  ///< Then each frame states its own sizes of a value and a block, and these are the usual ones.

  [[nodiscard]] SLUICE_FN uint32_t tail_bytes() const { return bytes & (8 * value_bytes - 1); }
  [[nodiscard]] SLUICE_FN uint32_t shuffled_bytes() const { return bytes - tail_bytes(); }
  [[nodiscard]] SLUICE_FN uint32_t blocks() const { return (shuffled_bytes() + block_bytes - 1) / block_bytes; }
  [[nodiscard]] SLUICE_FN uint32_t bytes_of(uint32_t block) const {
    const uint32_t left = shuffled_bytes() - block * block_bytes;
    return left < block_bytes ? left : block_bytes;
  }
  /// For Blosc, the shuffled values. Otherwise whether the frame is sound, where each block starts, and where the last
  /// one ends.
  [[nodiscard]] SLUICE_FN uint32_t scratch_bytes() const {
    return is_blosc ? (bytes + 15) / 16 * 16 : 4 * (blocks() + 2);
  }
  [[nodiscard]] std::size_t most_stored_bytes() const {
    if (is_blosc) return std::size_t{bytes} + bytes / 8 + 1024;  // That leaves room for the least blocks, of 128 bytes.
    return frame_header_bytes + std::size_t{most_lz4_bytes(bytes)} + std::size_t{blocks()} * (block_header_bytes + 2);
  }

  [[nodiscard]] SLUICE_FN damage check_header(const uint8_t* frame, std::size_t stored_bytes) const {
    if (stored_bytes < frame_header_bytes) return damage::cut_off;
    if (big_endian_64(frame) != bytes) return damage::frame_size;
    return big_endian_32(frame + 8) == block_bytes ? damage::none : damage::block_size;
  }

  SLUICE_FN void put_header(uint8_t* frame) const {
    put_big_endian_32(frame, 0);
    put_big_endian_32(frame + 4, bytes);
    put_big_endian_32(frame + 8, block_bytes);
  }

  bool operator==(const frame_layout&) const = default;
};

/// A packet starts with one of these for each frame. The frames follow, without padding.
struct alignas(16) packet_entry {
  uint64_t offset = 0;  ///< From the first frame.
  uint32_t bytes = 0;
  uint32_t plain = 0;
  uint64_t position = 0;    ///< In the output, of what is wanted of the frame.
  uint32_t skip_bytes = 0;  ///< Of the decoded frame, before that.
  uint32_t wanted_bytes = 0;
};

/// Where the wanted bytes of a frame go.
struct frame_target {
  uint8_t* out = nullptr;
  uint32_t bytes = 0;
  uint32_t byte_flip = 0;
};

/// One packet to decode. Its memory starts and ends at multiples of 16.
struct decode_job {
  frame_layout layout;
  uint32_t frames = 0;
  const uint8_t* packet = nullptr;
  uint8_t* out = nullptr;
  uint8_t* scratch = nullptr;
  sluice::detail::fault_flag fault;

  [[nodiscard]] SLUICE_FN packet_entry entry(uint32_t frame) const {
    return reinterpret_cast<const packet_entry*>(packet)[frame];
  }
  [[nodiscard]] SLUICE_FN const uint8_t* stored(const packet_entry& of) const {
    return packet + frames * sizeof(packet_entry) + of.offset;
  }
  [[nodiscard]] SLUICE_FN uint8_t* scratch_of(uint32_t frame) const {
    return scratch + std::size_t{frame} * layout.scratch_bytes();
  }
  [[nodiscard]] SLUICE_FN frame_target target(const packet_entry& of) const {
    return {out + of.position, of.wanted_bytes, layout.byte_flip};
  }
  SLUICE_FN void raise(uint32_t frame, damage found) const { fault.raise(frame, static_cast<unsigned>(found)); }
};

}  // namespace sluice::stores::detail
