#pragma once

#include "sluice/runtime/any_pipeline.hpp"

namespace bench {

/// cf32 in, and out a double for each bin: its power, summed over all frames. It is written as a user would write it.
sluice::any_pipeline total_power(std::size_t bins);

}  // namespace bench
