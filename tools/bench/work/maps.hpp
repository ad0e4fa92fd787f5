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

sluice::any_pipeline squashing();
sluice::any_pipeline brightening();
sluice::any_pipeline greatest_of_last(std::size_t size);

}  // namespace bench
