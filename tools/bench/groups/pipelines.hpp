#pragma once

// The pipelines that the benchmark defines itself, and that need nvcc.

#include "sluice/flow/pipeline.hpp"

namespace bench {

using float_pipeline = sluice::pipeline<sluice::in<float>, sluice::out<float>>;

/// Times 2 in a pipeline of its own, then plus 100: two kernels.
float_pipeline replay_pipeline();

}  // namespace bench
