#pragma once

// The shuffles in a thread's registers.

#include "codecs/team.hpp"

namespace sluice::stores::detail {

/// Transposes the 8 by 8 bits of eight bytes.
SLUICE_FN inline void transpose_bits(uint32_t& low, uint32_t& high) {
  const auto swap_within = [](uint32_t word, uint32_t distance, uint32_t mask) {
    const uint32_t different = (word ^ word >> distance) & mask;
    return word ^ different ^ different << distance;
  };
  const uint32_t first = swap_within(swap_within(low, 7, 0x00AA00AA), 14, 0x0000CCCC);
  const uint32_t second = swap_within(swap_within(high, 7, 0x00AA00AA), 14, 0x0000CCCC);
  low = (first & 0x0F0F0F0FU) | (second << 4U & 0xF0F0F0F0U);
  high = (second & 0xF0F0F0F0U) | (first >> 4U & 0x0F0F0F0FU);
}

/// Byte `from` of `source` takes the place of byte `to` of `word`.
SLUICE_FN inline uint32_t with_byte(uint32_t word, uint32_t to, uint32_t source, uint32_t from) {
#ifdef __CUDA_ARCH__
  return __byte_perm(word, source, (0x3210U & ~(15U << 4 * to)) | (4 + from) << 4 * to);
#else
  return (word & ~(255U << 8 * to)) | (source >> 8 * from & 255U) << 8 * to;
#endif
}

/// Eight consecutive values.
template <uint32_t ValueBytes>
struct value_group {
  static constexpr uint32_t bytes = 8 * ValueBytes;

  /// From one byte of each plane.
  SLUICE_FN void from_bit_planes(const uint8_t* first, uint32_t plane_bytes, uint32_t byte_flip) {
    SLUICE_DETAIL_UNROLL
    for (uint32_t byte = 0; byte < ValueBytes; ++byte) {
      const uint8_t* const planes = first + (byte ^ byte_flip) * 8 * plane_bytes;
      uint32_t halves[2] = {};
      SLUICE_DETAIL_UNROLL
      for (uint32_t bit = 0; bit < 8; ++bit) halves[bit / 4] += uint32_t{planes[bit * plane_bytes]} << bit % 4 * 8;
      transpose_bits(halves[0], halves[1]);
      set_bytes(byte, halves);
    }
  }

  /// From eight bytes of each plane, at a multiple of eight.
  SLUICE_FN void from_byte_planes(const uint8_t* first, uint32_t plane_bytes, uint32_t byte_flip) {
    struct alignas(8) word8 {
      uint32_t halves[2];
    };
    SLUICE_DETAIL_UNROLL
    for (uint32_t byte = 0; byte < ValueBytes; ++byte) {
      const word8 eight = *reinterpret_cast<const word8*>(first + (byte ^ byte_flip) * plane_bytes);
      set_bytes(byte, eight.halves);
    }
  }

  SLUICE_FN void to_bit_planes(uint8_t* first, uint32_t plane_bytes) const {
    SLUICE_DETAIL_UNROLL
    for (uint32_t byte = 0; byte < ValueBytes; ++byte) {
      uint32_t halves[2] = {};
      SLUICE_DETAIL_UNROLL
      for (uint32_t value = 0; value < 8; ++value) {
        const uint32_t at = value * ValueBytes + byte;
        halves[value / 4] = with_byte(halves[value / 4], value % 4, words[at / 4], at % 4);
      }
      transpose_bits(halves[0], halves[1]);
      SLUICE_DETAIL_UNROLL
      for (uint32_t bit = 0; bit < 8; ++bit) {
        first[(8 * byte + bit) * plane_bytes] = static_cast<uint8_t>(halves[bit / 4] >> bit % 4 * 8);
      }
    }
  }

  /// Sets that byte of each value.
  SLUICE_FN void set_bytes(uint32_t byte, const uint32_t (&halves)[2]) {
    SLUICE_DETAIL_UNROLL
    for (uint32_t value = 0; value < 8; ++value) {
      const uint32_t at = value * ValueBytes + byte;
      words[at / 4] = with_byte(words[at / 4], at % 4, halves[value / 4], value % 4);
    }
  }

  /// In the widest words that `to` is aligned for.
  SLUICE_FN void store(uint8_t* to, uint32_t alignment) const {
    if (ValueBytes > 1 && alignment % sizeof(word16) == 0) {
      SLUICE_DETAIL_UNROLL
      for (uint32_t at = 0; at + 4 <= bytes / 4; at += 4) {
        reinterpret_cast<word16*>(to)[at / 4] = {words[at], words[at + 1], words[at + 2], words[at + 3]};
      }
    } else if (alignment % 4 == 0) {
      SLUICE_DETAIL_UNROLL
      for (uint32_t at = 0; at < bytes / 4; ++at) reinterpret_cast<uint32_t*>(to)[at] = words[at];
    } else {
      SLUICE_DETAIL_UNROLL
      for (uint32_t at = 0; at < bytes; ++at) to[at] = static_cast<uint8_t>(words[at / 4] >> at % 4 * 8);
    }
  }

  /// Only the bytes that fall within the target.
  SLUICE_FN void store_clipped(const frame_target& to, std::int64_t position) const {
    SLUICE_DETAIL_UNROLL
    for (uint32_t at = 0; at < bytes; ++at) {
      const auto index = static_cast<uint64_t>(position + at);
      if (index < to.bytes) to.out[index] = static_cast<uint8_t>(words[at / 4] >> at % 4 * 8);
    }
  }

  uint32_t words[bytes / 4] = {};
};

}  // namespace sluice::stores::detail
