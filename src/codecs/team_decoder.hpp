#pragma once

// What the two kernels do: one team for each frame finds its blocks, and then one warp decodes each block.

#include "codecs/lz4_block.hpp"
#include "sluice/flow/portable.hpp"

namespace sluice::stores::detail {

/// Each block's length leads to the next, so the search is serial. It hops through a tile of the frame in shared
/// memory, where a hop takes a tenth of the time.
template <class Team>
SLUICE_FN damage follow_lengths(Team team, const frame_layout& layout, const uint8_t* stored, uint32_t stored_bytes,
                                uint32_t* starts, uint8_t* tile, uint32_t tile_bytes) {
  if (const damage found = layout.check_header(stored, stored_bytes); found != damage::none) return found;
  const uint32_t blocks = layout.blocks();
  uint32_t at = frame_header_bytes;
  for (uint32_t block = 0; block < blocks;) {
    if (at + block_header_bytes > stored_bytes) return damage::cut_off;
    const auto lead = static_cast<uint32_t>(reinterpret_cast<std::uintptr_t>(stored + at) % sizeof(word16));
    const uint32_t held = lead + stored_bytes - at < tile_bytes ? lead + stored_bytes - at : tile_bytes;
    team.each([](uint32_t) {});  // All have left the previous tile.
    load_words(team, tile, stored + at - lead, (held + 15) / 16);
    for (uint32_t in_tile = lead; block < blocks && in_tile + block_header_bytes <= held; ++block) {
      const uint32_t length = big_endian_32(tile + in_tile);
      if (length > stored_bytes - at - block_header_bytes) return damage::cut_off;
      if (team.leads()) starts[block] = at;
      at += block_header_bytes + length;
      in_tile += block_header_bytes + length;
    }
  }
  if (team.leads()) starts[blocks] = at;
  return stored_bytes - at < layout.tail_bytes() ? damage::cut_off : damage::none;
}

/// Fills in a frame's row of the block table. `tile_bytes` is a multiple of 16, and 32 at least.
template <class Team>
SLUICE_FN void find_blocks(Team team, const decode_job& job, uint32_t frame, uint8_t* tile, uint32_t tile_bytes) {
  const packet_entry entry = job.entry(frame);
  uint32_t* const row = job.block_table + std::size_t{frame} * table_words(job.layout.blocks());
  damage found = entry.bytes < job.layout.bytes ? damage::cut_off : damage::none;
  if (entry.plain == 0) {
    found = follow_lengths(team, job.layout, job.stored(entry), entry.bytes, row + 1, tile, tile_bytes);
  }
  if (!team.leads()) return;
  row[0] = found == damage::none ? 1 : 0;
  if (found != damage::none) job.raise(frame, found);
}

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
  SLUICE_FN value_group(const uint8_t* first, uint32_t plane_bytes, uint32_t byte_flip) {
    SLUICE_DETAIL_UNROLL
    for (uint32_t byte = 0; byte < ValueBytes; ++byte) {
      const uint8_t* const planes = first + (byte ^ byte_flip) * 8 * plane_bytes;
      uint32_t halves[2] = {};
      SLUICE_DETAIL_UNROLL
      for (uint32_t bit = 0; bit < 8; ++bit) halves[bit / 4] += uint32_t{planes[bit * plane_bytes]} << bit % 4 * 8;
      transpose_bits(halves[0], halves[1]);
      SLUICE_DETAIL_UNROLL
      for (uint32_t value = 0; value < 8; ++value) {
        const uint32_t at = value * ValueBytes + byte;
        words[at / 4] = with_byte(words[at / 4], at % 4, halves[value / 4], value % 4);
      }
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

template <uint32_t ValueBytes, class Team>
SLUICE_FN void unshuffle_bits(Team team, const frame_target& to, const uint8_t* planes, uint32_t bytes,
                              std::int64_t position) {
  using group = value_group<ValueBytes>;
  const uint32_t groups = bytes / group::bytes;
  const bool is_whole = position >= 0 && static_cast<uint64_t>(position) + bytes <= to.bytes;
  const auto alignment = static_cast<uint32_t>(reinterpret_cast<std::uintptr_t>(to.out) + position);
  team.each([&](uint32_t lane) {
    for (uint32_t index = lane; index < groups; index += warp_lanes) {
      const group values(planes + index, groups, to.byte_flip);
      const std::int64_t at = position + index * group::bytes;
      is_whole ? values.store(to.out + at, alignment) : values.store_clipped(to, at);
    }
  });
}

template <class Team>
SLUICE_FN void copy_plain(Team team, const frame_target& to, const uint8_t* stored, uint32_t bytes,
                          std::int64_t position) {
  team.each([&](uint32_t lane) {
    for (uint32_t at = lane; at < bytes; at += warp_lanes) {
      const auto index = static_cast<uint64_t>(position + at);
      if (index < to.bytes) to.out[index] = stored[at ^ to.byte_flip];
    }
  });
}

/// Writes one block's values, and after a frame's last block its tail. `room` has `room_bytes` for a whole block.
template <uint32_t ValueBytes, class Team>
SLUICE_FN void decode_block(Team team, const decode_job& job, uint32_t frame, uint32_t block, uint8_t* room) {
  const frame_layout& layout = job.layout;
  const uint32_t blocks = layout.blocks();
  const uint32_t bytes = layout.bytes_of(block);
  const uint32_t tail_bytes = block + 1 == blocks ? layout.tail_bytes() : 0;
  const packet_entry entry = job.entry(frame);
  const frame_target to = job.target(entry);
  const std::int64_t position = std::int64_t{block} * layout.block_bytes - entry.skip_bytes;
  if (position + bytes + tail_bytes <= 0 || position >= std::int64_t{to.bytes}) return;

  const uint8_t* const stored = job.stored(entry);
  const uint32_t* const row = job.block_table + std::size_t{frame} * table_words(blocks);
  if (row[0] == 0) return;
  if (entry.plain != 0) return copy_plain(team, to, stored + block * layout.block_bytes, bytes + tail_bytes, position);
  const uint32_t start = row[1 + block] + block_header_bytes;
  const uint32_t end = row[2 + block];
  if (!decode_lz4(team, stored + start, end - start, room, bytes)) {
    if (team.leads()) job.raise(frame, damage::block);
    return;
  }
  unshuffle_bits<ValueBytes>(team, to, room, bytes, position);
  if (tail_bytes != 0) copy_plain(team, to, stored + end, tail_bytes, position + bytes);
}

}  // namespace sluice::stores::detail
