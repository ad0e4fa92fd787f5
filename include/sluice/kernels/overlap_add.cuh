#pragma once

#include "sluice/kernels/overlap_add.hpp"
#include "sluice/kernels/reader.hpp"
#include "sluice/kernels/tuning.hpp"

namespace sluice::detail {

/// Each value of the output adds up its pieces, the oldest first.
template <class Evaluator>
__global__ void __launch_bounds__(block_threads)
    overlap_add_kernel(const __grid_constant__ reader<Evaluator> from, const __grid_constant__ overlap_plan plan,
                       typename Evaluator::value_type* out) {
  using T = typename Evaluator::value_type;
  constexpr unsigned batch = overlap_plan::batch;
  const extent items = from.chunk.items.get();
  const std::size_t size = items.count * plan.out_width;
  const std::ptrdiff_t begin = plan.first_value(items.position);
  for (std::size_t first = std::size_t{blockIdx.x} * block_threads * batch + threadIdx.x; first < size;
       first += std::size_t{gridDim.x} * block_threads * batch) {
    std::ptrdiff_t newest[batch];
    std::uint32_t left[batch];  // Of its frame.
    T totals[batch] = {};
#pragma unroll
    for (unsigned k = 0; k < batch; ++k) {
      const std::size_t index = least_of<std::size_t>(first + k * block_threads, size - 1);
      left[k] = plan.size - plan.hop.remainder(index);
      newest[k] = static_cast<std::ptrdiff_t>((plan.hop.quotient(index) + 1) * plan.size - left[k]);
    }
#pragma unroll 2
    for (std::uint32_t back = plan.history + 1; back-- != 0;) {
      bool counts[batch];
      uninitialized<typename reader<Evaluator>::fetched_one> loaded[batch];
#pragma unroll
      for (unsigned k = 0; k < batch; ++k) {
        const std::ptrdiff_t index = newest[k] - back * plan.step();
        counts[k] = back * plan.hop.divisor() < left[k] && index >= begin;
        loaded[k] = from.fetch_one(counts[k] ? index : newest[k]);
      }
#pragma unroll
      for (unsigned k = 0; k < batch; ++k) {
        if (counts[k]) totals[k] = static_cast<T>(totals[k] + from.value_of(loaded[k].value));
      }
    }
#pragma unroll
    for (unsigned k = 0; k < batch; ++k) {
      if (first + k * block_threads < size) out[first + k * block_threads] = totals[k];
    }
  }
}

template <class Evaluator>
struct overlap_add_kernels {
  template <unsigned>
  static constexpr auto at() {
    return &overlap_add_kernel<Evaluator>;
  }
};

}  // namespace sluice::detail
