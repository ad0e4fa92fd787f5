#pragma once

#include "sluice/kernels/binning.hpp"
#include "sluice/kernels/reader.hpp"
#include "sluice/kernels/tuning.hpp"

namespace sluice::detail {

/// Adds to the state. Each block counts in shared memory first, if it was given any.
template <class Evaluator>
__global__ void __launch_bounds__(gpu_fold_tuning::histogram_threads)
    histogram_kernel(const __grid_constant__ reader<Evaluator> from, const binning bins, unsigned shared_counters,
                     unsigned long long* counters, const std::uint8_t* absent) {
  constexpr unsigned threads = gpu_fold_tuning::histogram_threads;
  constexpr unsigned count = least_of(values_per_word(Evaluator::facts.widest), gpu_fold_tuning::histogram_batch);
  extern __shared__ unsigned own_counters[];
  for (unsigned each = threadIdx.x; each < shared_counters; each += threads) own_counters[each] = 0;
  __syncthreads();
  const auto add = [&](const typename Evaluator::value_type& value, std::size_t index) {
    using T = typename Evaluator::value_type;
    std::int32_t bin = -1;
    if constexpr (std::is_same_v<T, float> || (std::is_integral_v<T> && sizeof(T) <= 2)) {
      bin = bins.sure_bin_of(number_as<float>(value));
    }
    if (bin < 0) bin = bins.bin_of(static_cast<double>(value));
    if (bin < 0) return;
    const std::uint32_t counter = (bins.has_channels() ? bins.first_counter(index) : 0) + bin;
    if (shared_counters != 0) {
      atomicAdd(own_counters + counter, 1U);
    } else {
      atomicAdd(counters + counter, 1ULL);
    }
  };
  const std::size_t size = from.size();
  const std::size_t step = std::size_t{gridDim.x} * threads * count;
  std::size_t first = (blockIdx.x * threads + threadIdx.x) * count;
  if (absent == nullptr && first + count <= size) {
    // The next pack is on its way while this one is counted.
    auto next = from.tree.template fetch<count>(from.chunk, first);
    for (; first + count <= size; first += step) {
      const auto loaded = next;
      if (first + step + count <= size) next = from.tree.template fetch<count>(from.chunk, first + step);
#pragma unroll
      for (unsigned k = 0; k < count; ++k) add(from.tree.value(loaded, k), first + k);
    }
  }
#pragma unroll 1
  for (; first < size; first += step) {
#pragma unroll 1
    for (std::size_t at = first; at < least_of(first + count, size); ++at) {
      if (absent == nullptr || absent[from.chunk.width.quotient(at)] == 0) add(from[at], at);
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
