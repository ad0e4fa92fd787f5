#pragma once

#include <cstddef>
#include <cstdint>
#include <numeric>

#include "sluice/device/call.hpp"

namespace sluice::detail {

/// Which samples meet which taps. An output is the sum, over `age` from 0 to `depth(phase) - 1`, of
/// `taps[phase + age * up] * x[newest - age]`. The zeros that interpolation stuffs in are never multiplied, and
/// neither is any padding: 0 * NaN would spoil an output that the sample does not belong to.
struct polyphase {
  std::size_t taps;
  std::size_t up;
  std::size_t down;
  std::size_t columns;  ///< The values of an item, each of which is filtered on its own.
  std::size_t period;   ///< Outputs this far apart have the same phase,
  std::size_t advance;  ///< and their newest items are this far apart.

  polyphase(std::size_t tap_count, std::size_t up_by, std::size_t down_by, std::size_t item_values)
      : taps(tap_count),
        up(up_by),
        down(down_by),
        columns(item_values),
        period(up / std::gcd(up, down)),
        advance(down / std::gcd(up, down)) {}

  struct anchor {
    std::int64_t newest;  ///< Counted from the chunk's first item.
    std::size_t phase;
  };

  [[nodiscard]] SLUICE_FN anchor anchor_of(std::uint64_t output, std::uint64_t chunk_position) const {
    if (up == 1) return {static_cast<std::int64_t>(output * down - chunk_position), 0};
    const std::uint64_t within = output % up * down;
    return {static_cast<std::int64_t>(output / up * down + within / up - chunk_position), within % up};
  }

  /// How many products an output of this phase has. Phase 0 has the most.
  [[nodiscard]] SLUICE_FN std::size_t depth(std::size_t phase = 0) const {
    return up == 1 ? taps : (taps + up - 1 - phase) / up;
  }
};

template <class T>
SLUICE_FN constexpr T divide_up(T count, T by) {
  return (count + by - 1) / by;
}

}  // namespace sluice::detail
