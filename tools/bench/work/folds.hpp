#pragma once

#include "sluice/flow/keyed.hpp"
#include "work/pipelines.hpp"

namespace bench {

/// Of each of `channels`, and with a frame length, of each place in its frames.
float_pipeline<double> sum_of_floats(std::size_t channels = 1, std::size_t frame = 1);
/// From -1 to 1.
float_pipeline<std::uint64_t> histogram_of_floats(std::size_t bins);
float_pipeline<float> positive_floats();

using key_pipeline = sluice::pipeline<sluice::in<std::uint64_t>, sluice::out<sluice::keyed<std::uint64_t>>>;
/// Each key's count, and the sum of its items. `sorted` takes a reducer that is not known to commute.
key_pipeline counts_of_keys(std::size_t capacity, bool sorted);

}  // namespace bench
