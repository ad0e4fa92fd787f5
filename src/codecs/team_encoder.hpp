#pragma once

// What the encoder's two kernels do: one warp compresses each block into its cell, and then one warp moves each cell to
// its place in the frame.

#include "codecs/blosc_header.hpp"
#include "codecs/encoders.hpp"
#include "codecs/value_group.hpp"

namespace sluice::stores::detail {

/// A warp's shared memory.
struct alignas(16) encoder_room {
  static constexpr uint32_t hash_bits = 9;

  uint8_t planes[usual_block_bytes + 16];
  uint32_t latest[1U << hash_bits];  ///< Where four bytes with that hash were last seen.

  [[nodiscard]] SLUICE_FN uint32_t word_at(uint32_t at) const {
    uint32_t word[1];
    load_unaligned(word, planes + at);
    return word[0];
  }
  [[nodiscard]] SLUICE_FN uint32_t& latest_of(uint32_t word) { return latest[word * 2654435761U >> (32 - hash_bits)]; }
  /// The latest place wins, so that the result does not depend on the order of the lanes.
  SLUICE_FN void note(uint32_t at) {
    uint32_t& seen = latest_of(word_at(at));
#ifdef __CUDA_ARCH__
    atomicMax(&seen, at);
#else
    seen = seen < at ? at : seen;
#endif
  }
};

/// Writes what follows the four bits of a length, and returns how many bytes that took.
template <class Team>
SLUICE_FN uint32_t put_further_length(Team team, uint8_t* to, uint32_t length) {
  if (length < 15) return 0;
  const uint32_t full = (length - 15) / 255;
  team.each([&](uint32_t lane) {
    for (uint32_t at = lane; at <= full; at += warp_lanes) to[at] = at < full ? 255 : (length - 15) % 255;
  });
  return full + 1;
}

/// Returns its size. A `length` of 0 ends the block.
template <class Team>
SLUICE_FN uint32_t put_sequence(Team team, uint8_t* to, const uint8_t* literal, uint32_t literals, uint32_t offset,
                                uint32_t length) {
  if (team.leads()) to[0] = lesser(literals, 15) << 4U | (length == 0 ? 0 : lesser(length - 4, 15));
  uint32_t at = 1 + put_further_length(team, to + 1, literals);
  copy_bytes(team, to + at, literal, literals);
  at += literals;
  if (length == 0) return at;
  if (team.leads()) {
    to[at] = static_cast<uint8_t>(offset);
    to[at + 1] = static_cast<uint8_t>(offset >> 8U);
  }
  return at + 2 + put_further_length(team, to + at + 2, length - 4);
}

/// Where the match that starts at `at` ends, which is at `limit` at the latest.
template <class Team>
SLUICE_FN uint32_t end_of_match(Team team, const encoder_room& room, uint32_t at, uint32_t offset, uint32_t limit) {
  for (uint32_t first = at + 4;; first += 4 * warp_lanes) {
    const uint32_t end = team.least([&](uint32_t lane) {
      const uint32_t own = first + 4 * lane;
      if (own >= limit) return limit;
      const uint32_t different = room.word_at(own) ^ room.word_at(own - offset);
      if (different == 0) return UINT32_MAX;
      return lesser(limit, own + ((different & 0xFFU) == 0) + ((different & 0xFFFFU) == 0) + (different << 8U == 0));
    });
    if (end != UINT32_MAX) return end;
  }
}

/// Compresses the planes as one LZ4 block, and returns its size. The lanes try 32 places at once, each for a run of one
/// byte and for the latest place with its hash, and the first match is taken.
template <class Team>
SLUICE_FN uint32_t encode_lz4(Team team, encoder_room& room, uint32_t bytes, uint8_t* to) {
  team.each([&](uint32_t lane) {
    for (uint32_t at = lane; at < 1U << encoder_room::hash_bits; at += warp_lanes) room.latest[at] = 0;
  });
  // The format wants the last match to start 12 bytes before the end or sooner, and 5 literals after it.
  uint32_t size = 0;
  uint32_t pending = 0;
  for (uint32_t first = 1; first + 12 <= bytes;) {
    const uint32_t found = team.least([&](uint32_t lane) {
      const uint32_t at = first + lane;
      if (at + 12 > bytes) return UINT32_MAX;
      const uint32_t word = room.word_at(at);
      const uint32_t earlier = room.latest_of(word);
      if (word == room.word_at(at - 1)) return at << 16U | 1U;
      // A run is better taken from its second byte, where it matches up to its end.
      const bool starts_run = word == room.word_at(at + 1);
      return word == room.word_at(earlier) && !starts_run ? at << 16U | (at - earlier) : UINT32_MAX;
    });
    const uint32_t start = found >> 16U;
    team.each([&](uint32_t lane) {
      if (first + lane <= start && first + lane + 12 <= bytes) room.note(first + lane);
    });
    if (found == UINT32_MAX) {
      first += warp_lanes;
      continue;
    }
    const uint32_t offset = found & 0xFFFFU;
    first = end_of_match(team, room, start, offset, bytes - 5);
    size += put_sequence(team, to + size, room.planes + pending, start - pending, offset, first - start);
    pending = first;
  }
  return size + put_sequence(team, to + size, room.planes + pending, bytes - pending, 0, 0);
}

template <uint32_t ValueBytes, class Team>
SLUICE_FN void encode_block(Team team, const encode_job& job, uint32_t frame, uint32_t block, encoder_room& room) {
  using group = value_group<ValueBytes>;
  const uint8_t* const values = job.values + std::size_t{frame} * job.frame_bytes + block * usual_block_bytes;
  const uint32_t bytes = lesser(usual_block_bytes, job.blocked_bytes() - block * usual_block_bytes);
  if (bytes % group::bytes != 0) {  // Blosc does not shuffle such a block.
    copy_bytes(team, room.planes, values, bytes);
  } else {
    team.each([&](uint32_t lane) {
      for (uint32_t index = lane; index < bytes / group::bytes; index += warp_lanes) {
        group loaded;
        load_unaligned(loaded.words, values + index * group::bytes);
        loaded.to_bit_planes(room.planes + index, bytes / group::bytes);
      }
    });
  }
  uint8_t* const cell = job.cell(frame, block);
  uint32_t size = encode_lz4(team, room, bytes, cell + 16);
  if (job.is_blosc() && size >= bytes) copy_bytes(team, cell + 16, room.planes, size = bytes);
  if (team.leads()) *reinterpret_cast<uint32_t*>(cell) = size;
}

/// The warp of a frame's last block also writes what lies around the blocks.
template <class Team>
SLUICE_FN void place_block(Team team, const encode_job& job, uint32_t frame, uint32_t block) {
  const auto size_of = [&](uint32_t which) { return *reinterpret_cast<const uint32_t*>(job.cell(frame, which)); };
  const uint32_t blocks = job.blocks();
  const uint32_t before = team.sum([&](uint32_t lane) {
    uint32_t bytes = 0;
    for (uint32_t earlier = lane; earlier < block; earlier += warp_lanes) bytes += size_of(earlier);
    return bytes;
  });
  const uint32_t header_bytes = job.is_blosc() ? blosc_header::size + 4 * blocks : frame_header_bytes;
  const uint32_t start = header_bytes + block * block_header_bytes + before;
  const uint32_t size = size_of(block);
  uint8_t* const to = job.encoded + frame * most_encoded_bytes(job.frame_bytes);
  copy_bytes(team, to + start + block_header_bytes, job.cell(frame, block) + 16, size);
  if (!team.leads()) return;
  job.is_blosc() ? put_little_endian_32(to + start, size) : put_big_endian_32(to + start, size);
  if (job.is_blosc()) put_little_endian_32(to + blosc_header::size + 4 * block, start);
  if (block + 1 != blocks) return;

  uint32_t end = start + block_header_bytes + size;
  const uint8_t* const values = job.values + std::size_t{frame} * job.frame_bytes;
  for (uint32_t at = job.blocked_bytes(); at < job.frame_bytes; ++at) to[end++] = values[at];
  const frame_layout layout{job.value_bytes, 0, job.frame_bytes, usual_block_bytes};
  job.is_blosc() ? blosc_header::put(to, layout, end) : layout.put_header(to);
  job.sizes[frame] = end;
}

}  // namespace sluice::stores::detail
