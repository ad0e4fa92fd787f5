#pragma once

// What the two kernels for filter 32008 do: one team for each frame finds its blocks, and then one warp decodes each
// block.

#include "codecs/lz4_block.hpp"
#include "codecs/value_group.hpp"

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
    const auto lead = lead_of(stored + at);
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
  auto* const row = reinterpret_cast<uint32_t*>(job.scratch_of(frame));
  damage found = entry.bytes < job.layout.bytes ? damage::cut_off : damage::none;
  if (entry.plain == 0) {
    found = follow_lengths(team, job.layout, job.stored(entry), entry.bytes, row + 1, tile, tile_bytes);
  }
  if (!team.leads()) return;
  row[0] = found == damage::none ? 1 : 0;
  if (found != damage::none) job.raise(frame, found);
}

template <uint32_t ValueBytes, class Team>
SLUICE_FN void unshuffle_bits(Team team, const frame_target& to, const uint8_t* planes, uint32_t bytes,
                              std::int64_t position) {
  using group = value_group<ValueBytes>;
  const uint32_t groups = bytes / group::bytes;
  const bool is_whole = position >= 0 && static_cast<uint64_t>(position) + bytes <= to.bytes;
  const auto alignment = static_cast<uint32_t>(reinterpret_cast<std::uintptr_t>(to.out) + position);
  team.each([&](uint32_t lane) {
    for (uint32_t index = lane; index < groups; index += warp_lanes) {
      group values;
      values.from_bit_planes(planes + index, groups, to.byte_flip);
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
  const auto* const row = reinterpret_cast<uint32_t*>(job.scratch_of(frame));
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
