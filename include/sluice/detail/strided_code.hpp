#pragma once

// What the stages that only move values need of their types.

#include "sluice/flow/expression.hpp"
#include "sluice/kernels/strided.hpp"

#ifdef __CUDACC__
#include "sluice/kernels/strided.cuh"
#endif

namespace sluice::detail {

template <class T, class Taper>
void apply_taper(const void* values, const void* taper, std::size_t count, void* to) {
  vectorised([=] {
    for (std::size_t at = 0; at < count; ++at) {
      static_cast<T*>(to)[at] =
          tapered<Taper>(static_cast<const T*>(values)[at], taper, static_cast<std::ptrdiff_t>(at));
    }
  });
}

inline namespace SLUICE_COMPILER {

template <class Taper = no_taper, class Evaluator>
gpu_code kernels_of_strided(const fused_input<Evaluator>&) {
  return SLUICE_DETAIL_KERNELS(1, strided_kernels<Evaluator, Taper>);
}

}  // namespace SLUICE_COMPILER
}  // namespace sluice::detail
