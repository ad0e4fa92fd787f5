#pragma once

// A filter's code for each kind of device.

#include "sluice/flow/fir.hpp"

namespace sluice::detail {

enum class vector_unit : std::uint8_t { baseline, avx2, avx512 };

/// The widest that this CPU has.
vector_unit best_vector_unit();

/// Gives the stage its CPU entry, and the set-up, scratch memory and further history that the entry needs.
void add_cpu_filter(stage& to, const filter_definition& filter, vector_unit unit);

/// Does nothing in a build without CUDA.
void add_gpu_filter(stage& to, const filter_definition& filter);

}  // namespace sluice::detail
