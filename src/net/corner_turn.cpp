#include "net/corner_turn.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <utility>

namespace sluice::net::detail {
namespace {

constexpr std::size_t vector_bytes = 16;

/// A matrix of frames with a row for each part, and where its transpose goes.
struct corner {
  const std::byte* from;
  std::byte* to;
  std::size_t parts;
  std::size_t frames;

  /// Moves the frames from `first_frame` on, of the parts from `first_part` up to `end_part`.
  template <class Size>
  void turn_singly(Size frame_bytes, std::size_t first_part, std::size_t end_part, std::size_t first_frame) const {
    for (std::size_t frame = first_frame; frame < frames; ++frame) {
      for (std::size_t part = first_part; part < end_part; ++part)
        std::memcpy(to + (frame * parts + part) * frame_bytes, from + (part * frames + frame) * frame_bytes,
                    frame_bytes);
    }
  }

  /// Transposes squares that have a vector for each row. Zipping the upper rows with the lower, as many times as a
  /// row's index has bits, does that.
  template <class Frame, std::size_t... Lane>
  void turn_squares(std::index_sequence<Lane...> /*lanes*/) const {
    constexpr std::size_t side = sizeof...(Lane);
    using row [[gnu::vector_size(vector_bytes)]] = Frame;
    const std::size_t square_parts = parts / side * side;
    const std::size_t square_frames = frames / side * side;
    // A band is as wide as a cache line, so that each line is used up at once.
    constexpr std::size_t band = 4 * side;
    for (std::size_t start = 0; start < square_frames; start += band) {
      for (std::size_t part = 0; part < square_parts; part += side) {
        for (std::size_t frame = start; frame < std::min(start + band, square_frames); frame += side) {
          row rows[side];
          (std::memcpy(&rows[Lane], from + ((part + Lane) * frames + frame) * sizeof(Frame), vector_bytes), ...);
#pragma GCC unroll 4
          for (std::size_t bit = 1; bit < side; bit *= 2) {
            const row before[] = {rows[Lane]...};
#pragma GCC unroll 8
            for (std::size_t upper = 0; upper < side / 2; ++upper) {
              const row first = before[upper];
              const row second = before[upper + side / 2];
              rows[2 * upper] = __builtin_shufflevector(first, second, (Lane / 2 + Lane % 2 * side)...);
              rows[2 * upper + 1] = __builtin_shufflevector(first, second, ((side + Lane) / 2 + Lane % 2 * side)...);
            }
          }
          (std::memcpy(to + ((frame + Lane) * parts + part) * sizeof(Frame), &rows[Lane], vector_bytes), ...);
        }
      }
    }
    const std::integral_constant<std::size_t, sizeof(Frame)> frame_bytes;
    turn_singly(frame_bytes, 0, square_parts, square_frames);
    turn_singly(frame_bytes, square_parts, parts, 0);
  }

  template <class Frame>
  void turn() const {
    turn_squares<Frame>(std::make_index_sequence<vector_bytes / sizeof(Frame)>());
  }
};

}  // namespace

void turn_corner(std::span<const std::byte> from, std::byte* to, std::size_t parts, std::size_t frame_bytes) {
  const corner matrix{from.data(), to, parts, from.size() / parts / frame_bytes};
  switch (frame_bytes) {
    case 1: return matrix.turn<std::uint8_t>();
    case 2: return matrix.turn<std::uint16_t>();
    case 4: return matrix.turn<std::uint32_t>();
    case 8: return matrix.turn<std::uint64_t>();
    default: return matrix.turn_singly(frame_bytes, 0, parts, 0);
  }
}

}  // namespace sluice::net::detail
