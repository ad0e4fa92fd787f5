#pragma once

#include "sluice/kernels/binning.hpp"
#include "sluice/kernels/reader.hpp"
#include "sluice/kernels/tuning.hpp"

namespace sluice::detail {

/// Adds to the state. Each block counts in shared memory first, if it was given any.
template <class Evaluator>
__global__ void __launch_bounds__(gpu_fold_tuning::histogram_threads)
    histogram_kernel(const __grid_constant__ reader<Evaluator> from, const binning bins, unsigned shared_counters,
                     unsigned long long* counters) {
  using fetched = typename reader<Evaluator>::fetched_one;
  constexpr unsigned threads = gpu_fold_tuning::histogram_threads;
  constexpr unsigned batch = values_in<fetched, 64, gpu_fold_tuning::histogram_batch>;
  extern __shared__ unsigned own_counters[];
  for (unsigned each = threadIdx.x; each < shared_counters; each += threads) own_counters[each] = 0;
  __syncthreads();
  const std::size_t size = from.size();
  for (std::size_t first = blockIdx.x * threads * batch + threadIdx.x; first < size;
       first += gridDim.x * threads * batch) {
    uninitialized<fetched> loaded[batch];
#pragma unroll
    for (unsigned k = 0; k < batch; ++k) loaded[k] = from.fetch_one(least_of(first + k * threads, size - 1));
#pragma unroll
    for (unsigned k = 0; k < batch; ++k) {
      const std::size_t index = first + k * threads;
      const std::int32_t bin = bins.bin_of(static_cast<double>(from.value_of(loaded[k].value)));
      if (bin < 0 || index >= size) continue;
      const std::uint32_t counter = (bins.has_channels() ? bins.first_counter(index) : 0) + bin;
      if (shared_counters != 0) {
        atomicAdd(own_counters + counter, 1U);
      } else {
        atomicAdd(counters + counter, 1ULL);
      }
    }
  }
  __syncthreads();
  for (unsigned each = threadIdx.x; each < shared_counters; each += threads) {
    if (own_counters[each] != 0) atomicAdd(counters + each, static_cast<unsigned long long>(own_counters[each]));
  }
}

template <class Evaluator>
struct histogram_kernels {
  template <unsigned>
  static constexpr auto at() {
    return &histogram_kernel<Evaluator>;
  }
};

}  // namespace sluice::detail
