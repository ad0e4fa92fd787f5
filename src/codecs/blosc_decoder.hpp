#pragma once

// What the two kernels for Blosc do: one warp decodes each stream into scratch memory, and then one thread puts each
// eight values in order. Both follow each frame's own header, so the job's layout only says what is fastest.

#include "codecs/blosc_header.hpp"
#include "codecs/lz4_stream.hpp"
#include "codecs/value_group.hpp"

namespace sluice::stores::detail {

/// Decodes every `warps`th stream of a frame that is wanted, from that of `warp` on.
template <class Team>
SLUICE_FN damage decode_streams(Team team, const decode_job& job, uint32_t frame, uint32_t warp, uint32_t warps,
                                stream_room& room) {
  const packet_entry entry = job.entry(frame);
  if (entry.plain != 0) return entry.bytes < job.layout.bytes ? damage::cut_off : damage::none;
  const uint8_t* const stored = job.stored(entry);
  const blosc_header header(stored, entry.bytes, job.layout.bytes);
  if (header.found != damage::none || header.has(blosc_header::copied)) return header.found;

  const uint32_t streams = header.streams();
  const uint32_t end = ((entry.skip_bytes + entry.wanted_bytes - 1) / header.block_bytes + 1) * streams;
  for (uint32_t index = entry.skip_bytes / header.block_bytes * streams + warp; index < end; index += warps) {
    const uint32_t block = index / streams;
    const uint32_t stream = index % streams;
    const uint32_t own_streams = header.bytes_of(block) == header.block_bytes ? streams : 1;
    if (stream >= own_streams) continue;
    if (header.bytes_of(block) % own_streams != 0) return damage::header;
    uint32_t at = little_endian_32(stored + blosc_header::size + 4 * block);
    uint32_t length = 0;
    for (uint32_t passed = 0; passed <= stream; ++passed) {
      at += length;
      if (at > header.stored_bytes - block_header_bytes) return damage::cut_off;
      length = little_endian_32(stored + at);
      at += block_header_bytes;
      if (length > header.stored_bytes - at) return damage::cut_off;
    }
    const uint32_t bytes = header.bytes_of(block) / own_streams;
    uint8_t* const to = job.scratch_of(frame) + block * header.block_bytes + stream * bytes;
    if (length == bytes) {
      copy_bytes(team, to, stored + at, bytes);
    } else if (!stream_decoder<Team>(team, room, stored + at, length, to, bytes).decode()) {
      return damage::block;
    }
  }
  return damage::none;
}

/// Byte `at` of a block's values, for any size of value. Blosc leaves bytes past the last value as they are, and does
/// not shuffle the bits of a block whose values are no multiple of eight.
SLUICE_FN inline uint8_t unshuffled_byte(const blosc_header& header, const uint8_t* planes, uint32_t bytes,
                                         uint32_t at) {
  const uint32_t values = bytes / header.value_bytes;
  const uint32_t value = at / header.value_bytes;
  const uint32_t byte = at % header.value_bytes;
  if (value >= values) return planes[at];
  if (header.has(blosc_header::byte_shuffle) && header.value_bytes > 1) return planes[byte * values + value];
  if (!header.has(blosc_header::bit_shuffle) || values % 8 != 0) return planes[at];
  uint32_t bits = 0;
  for (uint32_t bit = 0; bit < 8; ++bit) {
    bits |= (planes[byte * values + bit * (values / 8) + value / 8] >> value % 8 & 1U) << bit;
  }
  return static_cast<uint8_t>(bits);
}

/// Writes what is wanted of every `threads`th group of eight values, from that of `thread` on.
template <uint32_t ValueBytes>
SLUICE_FN void unshuffle_groups(const decode_job& job, uint32_t frame, uint32_t thread, uint32_t threads) {
  using group = value_group<ValueBytes>;
  const packet_entry entry = job.entry(frame);
  const frame_target to = job.target(entry);
  const uint8_t* planes = job.stored(entry);
  const blosc_header header(planes, entry.plain != 0 ? 0 : entry.bytes, job.layout.bytes);
  if (entry.plain != 0 ? entry.bytes < job.layout.bytes : header.found != damage::none) return;
  const bool is_copied = header.has(blosc_header::copied);
  if (entry.plain == 0) planes = is_copied ? planes + blosc_header::size : job.scratch_of(frame);
  const bool of_bytes = header.has(blosc_header::byte_shuffle) && header.value_bytes > 1;
  const bool is_shuffled = !is_copied && (of_bytes || header.has(blosc_header::bit_shuffle));
  const bool has_groups = header.value_bytes == ValueBytes && header.block_bytes % group::bytes == 0;

  const uint32_t end = entry.skip_bytes + to.bytes;
  for (uint32_t start = (entry.skip_bytes / group::bytes + thread) * group::bytes; start < end;
       start += threads * group::bytes) {
    const uint32_t block = is_shuffled ? start / header.block_bytes : 0;
    const uint32_t bytes = is_shuffled ? header.bytes_of(block) : 0;
    const bool is_whole = start >= entry.skip_bytes && start + group::bytes <= end;
    if (is_whole && (is_shuffled ? has_groups && bytes % group::bytes == 0 : to.byte_flip == 0)) {
      const uint8_t* const first = planes + block * header.block_bytes;
      const uint32_t index = (start - block * header.block_bytes) / group::bytes;
      group values;
      if (!is_shuffled) {
        load_unaligned(values.words, planes + start);
      } else if (of_bytes) {
        values.from_byte_planes(first + 8 * index, bytes / ValueBytes, to.byte_flip);
      } else {
        values.from_bit_planes(first + index, bytes / group::bytes, to.byte_flip);
      }
      values.store(to.out + (start - entry.skip_bytes), lead_of(to.out) - entry.skip_bytes);
      continue;
    }
    for (uint32_t at = start < entry.skip_bytes ? entry.skip_bytes : start; at < lesser(start + group::bytes, end);
         ++at) {
      const uint32_t from = at ^ to.byte_flip;
      const uint32_t own = is_shuffled ? from / header.block_bytes : 0;
      const uint32_t first = own * header.block_bytes;
      to.out[at - entry.skip_bytes] =
          is_shuffled ? unshuffled_byte(header, planes + first, header.bytes_of(own), from - first) : planes[from];
    }
  }
}

}  // namespace sluice::stores::detail
