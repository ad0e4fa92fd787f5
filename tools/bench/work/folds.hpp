#pragma once

#include "sluice/flow/pipeline.hpp"

namespace bench {

template <class Out>
using float_pipeline = sluice::pipeline<sluice::in<float>, sluice::out<Out>>;

/// Of each of `channels`, and with a frame length, of each place in its frames.
float_pipeline<double> sum_of_floats(std::size_t channels = 1, std::size_t frame = 1);
/// From -1 to 1.
float_pipeline<std::uint64_t> histogram_of_floats(std::size_t bins);
float_pipeline<float> positive_floats();

}  // namespace bench
