#pragma once

// LZ4 for one warp, from global memory to global memory, for streams that are too long for shared memory. Sequences
// follow each other, and a match may need the one before it, so a plain loop would wait for memory once for each. Here
// the lanes find up to 32 short sequences at once, and then each lane traces eight bytes of their output to a literal
// or to earlier output.

#include "codecs/lz4_block.hpp"

namespace sluice::stores::detail {

/// A warp's shared memory.
struct alignas(16) stream_room {
  static constexpr uint32_t window_bytes = 1536;
  static constexpr uint32_t token_span = 128;   ///< A batch's sequences start within so many bytes, and are shorter.
  static constexpr uint32_t batch_bytes = 256;  ///< The most that they decode to.
  static constexpr uint32_t rows = batch_bytes / warp_lanes;
  static constexpr uint32_t is_value = 256;

  struct alignas(8) placed_sequence {
    uint16_t literals_end;  ///< In the batch's output.
    int16_t to_literal;     ///< From there to its input.
    uint16_t offset;
    uint16_t next;
  };

  uint8_t window[window_bytes];
  /// Where the sequence at each place leads after 1, 2, 4, 8 and 16 steps. One that is not short leads to itself.
  uint8_t jumps[5][2 * token_span];
  placed_sequence sequences[warp_lanes];
  uint32_t ends[warp_lanes];  ///< Of each in the output, or 0 if the batch has no room for it.
  uint32_t starts[rows];      ///< A bit for each byte of the output at which a sequence starts.
  /// For each byte of the output: `is_value` and its value, or the earlier byte of the batch that it repeats.
  uint16_t cells[2][batch_bytes];
};

/// A sequence whose lengths take one further byte at most.
struct short_sequence {
  /// `tokens` has twice the `token_span`, of which `left` are the stream's.
  SLUICE_FN short_sequence(const uint8_t* tokens, uint32_t start, uint32_t left)
      : literals(tokens[start] >> 4U), literal_at(start + 1), next(start) {
    uint32_t length = (tokens[start] & 15U) + 4;
    if (literals == 15) literals += tokens[literal_at++];
    uint32_t end = literal_at + literals + 2;
    if (end + 1 - start >= stream_room::token_span) return;
    if (length == 19) length += tokens[end++];
    if (end >= left || literals + length > stream_room::batch_bytes) return;
    next = end;
    bytes = literals + length;
  }

  uint32_t literals;
  uint32_t literal_at;
  uint32_t next;                                  ///< Its own start if it is not short, or is the last.
  uint32_t bytes = stream_room::batch_bytes + 1;  ///< Decoded.
};

SLUICE_FN inline uint32_t count_bits(uint32_t word) {
#ifdef __CUDA_ARCH__
  return __popc(word);
#else
  return __builtin_popcount(word);
#endif
}

SLUICE_FN inline void set_bit(uint32_t* words, uint32_t bit) {
#ifdef __CUDA_ARCH__
  atomicOr(words + bit / 32, 1U << bit % 32);
#else
  words[bit / 32] |= 1U << bit % 32;
#endif
}

template <class Team>
class stream_decoder {
 public:
  /// It reads all the 16-byte words that `stored` touches.
  SLUICE_FN stream_decoder(Team team, stream_room& room, const uint8_t* stored, uint32_t stored_bytes, uint8_t* to,
                           uint32_t bytes)
      : team_(team),
        room_(room),
        stored_(stored - lead_of(stored)),
        to_(to),
        in_(lead_of(stored)),
        end_(in_ + stored_bytes),
        bytes_(bytes) {}

  /// Returns false unless the stream decodes to exactly its bytes.
  SLUICE_FN bool decode() {
    team_.each([&](uint32_t lane) {
      for (uint32_t at = span + lane; at < 2 * span; at += warp_lanes) {
        for (auto& level : room_.jumps) level[at] = static_cast<uint8_t>(at);
      }
    });
    while (in_ < end_) {
      if (in_ + 2 * span > window_end_) move_window();
      const uint8_t* const tokens = room_.window + (in_ + stream_room::window_bytes - window_end_);
      if (short_sequence(tokens, 0, end_ - in_).bytes <= stream_room::batch_bytes / 2) {
        if (!decode_batch(tokens)) return false;
        continue;
      }
      const uint32_t token = tokens[0];
      ++in_;
      const uint32_t literals = whole_length(token >> 4U);
      if (in_ > end_ || literals > end_ - in_ || literals > bytes_ - out_) return false;
      copy_bytes(team_, to_ + out_, stored_ + in_, literals);
      in_ += literals;
      out_ += literals;
      if (in_ + 2 > end_) return in_ == end_ && out_ == bytes_;
      const uint32_t offset = offset_at(stored_ + in_);
      in_ += 2;
      const uint32_t length = whole_length(token & 15U) + 4;
      if (offset - 1 >= out_ || length > bytes_ - out_) return false;
      copy_match(offset, length);
    }
    return false;
  }

 private:
  static constexpr uint32_t span = stream_room::token_span;
  static constexpr uint32_t rows = stream_room::rows;

  SLUICE_FN void move_window() {
    const uint32_t start = in_ / 16 * 16;
    team_.each([](uint32_t) {});  // All have left the previous one.
    load_words(team_, room_.window, stored_ + start, (lesser(stream_room::window_bytes, end_ - start) + 15) / 16);
    window_end_ = start + stream_room::window_bytes;
  }

  /// Reads the further bytes of a length whose four bits are all set. It is too long if they have no end.
  SLUICE_FN uint32_t whole_length(uint32_t length) {
    if (length < 15) return length;
    for (; in_ < end_ && length <= bytes_; in_ += warp_lanes, length += 255 * warp_lanes) {
      const uint32_t last = team_.least([&](uint32_t lane) {
        const uint32_t more = in_ + lane < end_ ? stored_[in_ + lane] : 255;
        return more == 255 ? UINT32_MAX : lane << 8U | more;
      });
      if (last == UINT32_MAX) continue;
      in_ += (last >> 8U) + 1;
      return length + (last >> 8U) * 255 + (last & 255U);
    }
    return bytes_ + 1;
  }

  SLUICE_FN void copy_match(uint32_t offset, uint32_t length) {
    uint8_t* const to = to_ + out_;
    out_ += length;
    if (offset >= length) return copy_bytes(team_, to, to - offset, length);
    uint32_t done = lesser(length, stream_room::batch_bytes);
    team_.each([&](uint32_t lane) {
      uint8_t values[rows];
      SLUICE_DETAIL_UNROLL
      for (uint32_t row = 0; row < rows; ++row) values[row] = (to - offset)[small_remainder(row * 32 + lane, offset)];
      SLUICE_DETAIL_UNROLL
      for (uint32_t row = 0; row < rows; ++row) {
        if (row * 32 + lane < done) to[row * 32 + lane] = values[row];
      }
    });
    if (done < length && offset <= 16 && (offset & (offset - 1)) == 0) {  // A run, as the empty planes of counts are.
      const uint32_t first = 16 - lead_of(to);
      const uint32_t whole = length - (length - first) % 16;
      team_.each([&](uint32_t lane) {
        const word16 pattern = *reinterpret_cast<const word16*>(to + first);
        for (uint32_t at = first + 16 * (lane + 1); at < whole; at += 16 * warp_lanes) {
          *reinterpret_cast<word16*>(to + at) = pattern;
        }
      });
      done = whole;
    }
    // What has been written repeats with any multiple of the offset, so each copy can be twice as long as the last.
    while (done < length) {
      const uint32_t back = done + offset - done % offset;
      const uint32_t count = lesser(back, length - done);
      copy_bytes(team_, to + done, to + done - back, count);
      done += count;
    }
  }

  /// Fills in the `sequences`, their `ends` and their `starts`.
  SLUICE_FN void find_sequences(const uint8_t* tokens) {
    const auto fill = [&](uint8_t* level, auto next_of) {
      team_.each([&](uint32_t lane) {
        uint32_t next[span / warp_lanes];
        SLUICE_DETAIL_UNROLL
        for (uint32_t row = 0; row < span / warp_lanes; ++row) next[row] = next_of(row * 32 + lane);
        SLUICE_DETAIL_UNROLL
        for (uint32_t row = 0; row < span / warp_lanes; ++row) level[row * 32 + lane] = static_cast<uint8_t>(next[row]);
        if (lane < rows) room_.starts[lane] = 0;
      });
    };
    fill(room_.jumps[0], [&](uint32_t at) { return short_sequence(tokens, at, end_ - in_).next; });
    SLUICE_DETAIL_UNROLL
    for (uint32_t level = 1; level < 5; ++level) {
      fill(room_.jumps[level], [&](uint32_t at) { return room_.jumps[level - 1][room_.jumps[level - 1][at]]; });
    }
    team_.scan(
        [&](uint32_t lane) {
          uint32_t at = 0;
          SLUICE_DETAIL_UNROLL
          for (uint32_t level = 0; level < 5; ++level) at = (lane >> level & 1U) != 0 ? room_.jumps[level][at] : at;
          return short_sequence(tokens, at < span ? at : 0, at < span ? end_ - in_ : 0);
        },
        [&](uint32_t lane, const short_sequence& own, uint32_t end) {
          room_.ends[lane] = end <= stream_room::batch_bytes ? end : 0;
          if (end > stream_room::batch_bytes) return;
          const uint32_t start = end - own.bytes;
          set_bit(room_.starts, start);
          room_.sequences[lane] = {static_cast<uint16_t>(start + own.literals),
                                   static_cast<int16_t>(own.literal_at - start),
                                   static_cast<uint16_t>(offset_at(tokens + own.literal_at + own.literals)),
                                   static_cast<uint16_t>(own.next)};
        });
  }

  /// The first sequence must be short.
  SLUICE_FN bool decode_batch(const uint8_t* tokens) {
    find_sequences(tokens);
    const uint32_t unused = team_.least([&](uint32_t lane) {
      if (room_.ends[lane] == 0) return UINT32_MAX;
      const stream_room::placed_sequence own = room_.sequences[lane];
      return own.offset - 1U >= out_ + own.literals_end ? 0 : warp_lanes - lane;
    });
    if (unused == 0) return false;
    const uint32_t count = room_.ends[warp_lanes - unused];
    if (count > bytes_ - out_) return false;
    uint8_t* const to = to_ + out_;
    in_ += room_.sequences[warp_lanes - unused].next;
    out_ += count;

    // All loads come before the first store, so that they are under way at once.
    const auto set_cells = [&](uint16_t* cells, auto cell_at) {
      return team_.least([&](uint32_t lane) {
        uint32_t found[rows];
        uint32_t before = 0;
        SLUICE_DETAIL_UNROLL
        for (uint32_t row = 0; row < rows; ++row) found[row] = cell_at(row * 32 + lane, lane, before);
        uint32_t lowest = stream_room::is_value;
        SLUICE_DETAIL_UNROLL
        for (uint32_t row = 0; row < rows; ++row) {
          cells[row * 32 + lane] = static_cast<uint16_t>(found[row]);
          lowest = lesser(lowest, found[row]);
        }
        return lowest;
      });
    };
    uint32_t lowest = set_cells(room_.cells[0], [&](uint32_t at, uint32_t lane, uint32_t& sequences_before) {
      const uint32_t starts = room_.starts[at / 32];
      const stream_room::placed_sequence own =
          room_.sequences[sequences_before + count_bits(starts << (31 - lane)) - 1];
      sequences_before += count_bits(starts);
      const bool is_literal = at < own.literals_end;
      const bool is_earlier = !is_literal && own.offset > at && at < count;
      uint32_t cell = is_literal || is_earlier || at >= count ? stream_room::is_value : at - own.offset;
      if (is_literal) cell += tokens[static_cast<int>(at) + own.to_literal];
      const uint32_t earlier = is_earlier ? (to - own.offset)[at] : 0;
      return cell + earlier;
    });
    uint32_t turn = 0;
    for (; lowest < stream_room::is_value; turn ^= 1U) {
      const uint16_t* const cells = room_.cells[turn];
      lowest = set_cells(room_.cells[turn ^ 1U], [&](uint32_t at, uint32_t, uint32_t&) -> uint32_t {
        return cells[cells[at] < stream_room::is_value ? cells[at] : at];
      });
    }
    team_.each([&](uint32_t lane) {
      SLUICE_DETAIL_UNROLL
      for (uint32_t row = 0; row < rows; ++row) {
        const auto value = static_cast<uint8_t>(room_.cells[turn][row * 32 + lane]);
        if (row * 32 + lane < count) to[row * 32 + lane] = value;
      }
    });
    return true;
  }

  Team team_;
  stream_room& room_;
  const uint8_t* stored_;
  uint8_t* to_;
  uint32_t in_;
  uint32_t end_;
  uint32_t bytes_;
  uint32_t out_ = 0;
  uint32_t window_end_ = 0;
};

}  // namespace sluice::stores::detail
