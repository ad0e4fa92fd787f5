#pragma once

#include "sluice/sluice.hpp"

using sum_pipeline = sluice::pipeline<sluice::in<float, float>, sluice::out<float>>;

sum_pipeline sum_from_nvcc();

/// Each of the two files gets its own copy of this, but they ask for the same templates.
static sum_pipeline make_sum() {
  const auto a = sluice::input<float>("A");
  const auto b = sluice::input<float>("B");
  return {sluice::inputs(a, b), sluice::outputs(a + b)};
}
