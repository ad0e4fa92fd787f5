#pragma once

#include "sluice/kernels/divider.hpp"

namespace sluice::detail {

/// A frame of `size` values for each channel gives `hop`: its first ones, plus the pieces of the frames before it.
struct overlap_plan {
  divider64 hop;
  std::uint32_t out_width;
  std::uint32_t size;
  std::uint32_t in_width;
  std::uint32_t history;

  /// From a value of a frame back to the one of the frame before that it is added to.
  [[nodiscard]] SLUICE_FN std::ptrdiff_t step() const { return std::ptrdiff_t{in_width} - hop.divisor(); }
  /// How many values the oldest frame that reaches an output adds to it.
  [[nodiscard]] SLUICE_FN std::uint32_t oldest_piece() const { return size - history * hop.divisor(); }
  /// The earliest value of the stream that a chunk at this position reads.
  [[nodiscard]] SLUICE_FN std::ptrdiff_t first_value(std::uint64_t position) const {
    return -static_cast<std::ptrdiff_t>(least_of<std::uint64_t>(position, history) * in_width);
  }
};

}  // namespace sluice::detail
