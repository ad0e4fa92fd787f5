#pragma once

// LZ4 for one warp, in place in shared memory. The host compiles it too, to test it.

#include "codecs/team.hpp"

namespace sluice::stores::detail {

/// How far the output must stay behind the input: more than a warp moves at once, so that a copy never overlaps itself
/// and may spill a few bytes past its end. A valid block always keeps this distance, so checking it bounds the output.
inline constexpr uint32_t least_gap = 4 * warp_lanes + 16;

/// The shared memory for one block, whose input lies at the end. The last 16 bytes let a damaged one be read too far.
SLUICE_FN constexpr uint32_t room_bytes(uint32_t block_bytes) {
  return (most_lz4_bytes(block_bytes) + least_gap + 15 + 15) / 16 * 16 + 16;
}

/// For an index below 256.
SLUICE_FN inline uint32_t small_remainder(uint32_t index, uint32_t divisor) {
#ifdef __CUDA_ARCH__
  float inverse = 0;
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(inverse) : "f"(static_cast<float>(divisor)));
  return index - divisor * __float2uint_rz((static_cast<float>(index) + 0.5F) * inverse);
#else
  return index % divisor;
#endif
}

/// Fills `room[to, end)` in whole words from `distance` bytes away, which is at least `least_gap` in either direction.
/// It starts up to three bytes early, and ends up to three late.
template <class Team>
SLUICE_FN void copy_words(Team team, uint8_t* room, uint32_t to, uint32_t end, std::int32_t distance) {
  auto* const words = reinterpret_cast<uint32_t*>(room);
  const uint32_t shift = static_cast<uint32_t>(distance) % 4 * 8;
  for (uint32_t first = to / 4; first * 4 < end; first += warp_lanes) {
    team.each([&](uint32_t lane) {
      const uint32_t word = first + lane;
      if (word * 4 >= end) return;
      const uint32_t* const from = words + word + (distance >> 2);
      words[word] = static_cast<uint32_t>((uint64_t{from[1]} << 32U | from[0]) >> shift);
    });
  }
}

/// The part of a match after its first `warp_lanes` bytes.
template <class Team>
SLUICE_FN void finish_long_match(Team team, uint8_t* room, uint32_t out, uint32_t offset, uint32_t length) {
  const uint32_t end = out + length;
  if (offset <= sizeof(word16) && (offset & (offset - 1)) == 0) {  // A run, as the empty planes of small counts are.
    auto* const words = reinterpret_cast<word16*>(room);
    const uint32_t first = (out + 15) / 16;
    team.each([&](uint32_t lane) {
      const word16 pattern = words[first];
      for (uint32_t word = first + 1 + lane; word * 16 < end; word += warp_lanes) words[word] = pattern;
    });
    return;
  }
  // Once enough has been written, a multiple of the offset is far enough back for words.
  constexpr uint32_t bytewise = 5 * warp_lanes;
  team.each([&](uint32_t lane) {
    for (uint32_t index = warp_lanes + lane; index < length && index < bytewise; index += warp_lanes) {
      room[out + index] = room[out - offset + small_remainder(index, offset)];
    }
  });
  if (length <= bytewise) return;
  const uint32_t back = bytewise - 4 + offset - small_remainder(bytewise - 4, offset);
  copy_words(team, room, out + bytewise, end, -static_cast<std::int32_t>(back));
}

/// Most sequences fit a warp, literals and match together. A lane whose match starts among the literals reads those.
template <class Team>
SLUICE_FN void copy_short_sequence(Team team, uint8_t* room, uint32_t in, uint32_t out, uint32_t literals,
                                   uint32_t offset, uint32_t length) {
  team.each([&](uint32_t lane) {
    uint32_t in_match = lane - literals;
    if (offset < length) in_match = small_remainder(in_match % warp_lanes, offset);
    const auto from = static_cast<std::int32_t>(lane < literals ? lane : literals - offset + in_match);
    if (lane < literals + length) room[out + lane] = room[(from < 0 ? out : in) + from];
  });
}

/// Reads the further bytes of a length whose four bits were all set.
SLUICE_FN inline void extend_length(uint32_t& length, const uint8_t* room, uint32_t& in, uint32_t end) {
  uint32_t more = 0;
  do {
    more = room[in++];
    length += more;
  } while (more == 255 && in < end);
}

SLUICE_FN inline uint32_t offset_at(const uint8_t* at) { return at[0] | uint32_t{at[1]} << 8U; }

/// Decodes `room[in, end)` to the start of `room`. Returns false unless that gives exactly `bytes`.
template <class Team>
SLUICE_FN bool decode_in_place(Team team, uint8_t* room, uint32_t in, uint32_t end, uint32_t bytes) {
  for (uint32_t out = 0;;) {
    const uint32_t token = room[in++];
    uint32_t literals = token >> 4U;
    uint32_t length = (token & 15U) + 4;
    if (literals < 15 && length < 19 && in + literals + 2 <= end) {
      const uint32_t offset = offset_at(room + in + literals);
      if (offset - 1 >= out + literals || out + length + least_gap > in + 2) return false;
      copy_short_sequence(team, room, in, out, literals, offset, length);
      in += literals + 2;
      out += literals + length;
      continue;
    }

    if (literals == 15) extend_length(literals, room, in, end);
    const bool is_last = in + literals + 2 > end;
    if (is_last && (in + literals != end || out + literals != bytes)) return false;
    team.each([&](uint32_t lane) {
      if (lane < literals) room[out + lane] = room[in + lane];
    });
    if (literals > warp_lanes) {
      copy_words(team, room, out + warp_lanes, out + literals, static_cast<std::int32_t>(in - out));
    }
    if (is_last) return true;
    in += literals;
    out += literals;

    const uint32_t offset = offset_at(room + in);
    in += 2;
    if (length == 19) extend_length(length, room, in, end);
    if (offset - 1 >= out || out + length + least_gap > in) return false;
    team.each([&](uint32_t lane) {
      const uint32_t index = offset < length ? small_remainder(lane, offset) : lane;
      if (lane < length) room[out + lane] = room[out - offset + index];
    });
    if (length > warp_lanes) finish_long_match(team, room, out, offset, length);
    out += length;
  }
}

/// Decodes one LZ4 block to the start of `room`, which has `room_bytes(bytes)` or more. It reads all the 16-byte words
/// that `stored` touches.
template <class Team>
SLUICE_FN bool decode_lz4(Team team, const uint8_t* stored, uint32_t stored_bytes, uint8_t* room, uint32_t bytes) {
  if (stored_bytes == 0 || stored_bytes > most_lz4_bytes(bytes)) return false;
  const auto lead = lead_of(stored);
  const uint32_t words = (lead + stored_bytes + 15) / 16;
  const uint32_t start = room_bytes(bytes) - 16 - words * 16;
  load_words(team, room + start, stored - lead, words);
  return decode_in_place(team, room, start + lead, start + lead + stored_bytes, bytes);
}

}  // namespace sluice::stores::detail
