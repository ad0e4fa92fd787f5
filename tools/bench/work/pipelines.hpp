#pragma once

// The pipelines that the benchmark defines itself, and that need nvcc.

#include "sluice/flow/pipeline.hpp"

namespace bench {

template <class Out>
using float_pipeline = sluice::pipeline<sluice::in<float>, sluice::out<Out>>;

/// Times 2 in a pipeline of its own, then plus 100: two kernels.
float_pipeline<float> replay_pipeline();
/// Adds in 64 bits, and rounds each total to a float.
float_pipeline<float> running_sum_pipeline();

}  // namespace bench
