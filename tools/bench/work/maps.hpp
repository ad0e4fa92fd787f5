#pragma once

// Maps and a window as a user would write them.

#include "sluice/runtime/any_pipeline.hpp"

namespace bench {

struct squash {
  SLUICE_FN float operator()(float x) const { return x / (1 + x * x); }
};

struct brighten {
  SLUICE_FN std::uint8_t operator()(std::uint8_t level) const { return level < 215 ? level + 40 : 255; }
};

struct box {
  int top = 1 << 30;
  int left = 1 << 30;
  int bottom = -1;
  int right = -1;

  bool operator==(const box&) const = default;
};

struct box_around_both {
  SLUICE_FN box operator()(box a, box b) const {
    return {a.top < b.top ? a.top : b.top, a.left < b.left ? a.left : b.left, a.bottom > b.bottom ? a.bottom : b.bottom,
            a.right > b.right ? a.right : b.right};
  }
};

inline constexpr double background_gain = 0.05;
inline constexpr float least_change = 40;

/// For each frame, the box around the pixels that differ from their running background.
sluice::any_pipeline moving_part(std::size_t rows, std::size_t columns);
sluice::any_pipeline squashing();
sluice::any_pipeline brightening();
sluice::any_pipeline greatest_of_last(std::size_t size);

}  // namespace bench
