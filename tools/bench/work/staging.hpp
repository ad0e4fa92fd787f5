#pragma once

// Pipelines of users' own functors, one for each kind of traffic on the link.

#include "chain.hpp"
#include "work/folds.hpp"

namespace bench {

/// The sum of the values' bit patterns.
float_pipeline<std::uint64_t> sum_of_bits();
using six_inputs = sluice::in<std::uint32_t, std::uint32_t, std::uint32_t, std::uint32_t, std::uint32_t, std::uint32_t>;
/// The sum of all values of six inputs.
sluice::pipeline<six_inputs, sluice::out<std::uint64_t>> sum_of_six();
/// (A + B) + D.
sluice::ready::chain_pipeline chain_by_functor();
/// x / 2.
float_pipeline<float> halves();
/// x[n] - x[n - 1].
float_pipeline<float> differences();

}  // namespace bench
