#pragma once

#include "sluice/kernels/binning.hpp"
#include "sluice/kernels/reader.hpp"
#include "sluice/kernels/tuning.hpp"

namespace sluice::detail {

/// Adds to the state. Each block counts in shared memory first, if it was given any, which then has a spare counter.
template <class Evaluator>
__global__ void __launch_bounds__(gpu_fold_tuning::histogram_threads)
    histogram_kernel(const __grid_constant__ reader<Evaluator> from, const binning bins, unsigned shared_counters,
                     unsigned long long* counters, const std::uint8_t* absent) {
  constexpr unsigned threads = gpu_fold_tuning::histogram_threads;
  constexpr unsigned count = least_of(values_per_word(Evaluator::facts.widest), gpu_fold_tuning::histogram_batch);
  extern __shared__ unsigned own_counters[];
  for (unsigned each = threadIdx.x; each < shared_counters; each += threads) own_counters[each] = 0;
  __syncthreads();
  using T = typename Evaluator::value_type;
  constexpr bool fits_float = std::is_same_v<T, float> || (std::is_integral_v<T> && sizeof(T) <= 2);
  const auto sure_bin_of = [&]([[maybe_unused]] const T& value) {
    if constexpr (fits_float) {
      return bins.sure_bin_of(number_as<float>(value));
    } else {
      return -1;
    }
  };
  const auto add = [&](const T& value, std::size_t index) {
    std::int32_t bin = sure_bin_of(value);
    if (bin < 0) bin = bins.bin_of(static_cast<double>(value));
    if (bin < 0) return;
    const std::uint32_t counter = (bins.has_channels() ? bins.first_counter(index) : 0) + bin;
    if (shared_counters != 0) {
      atomicAdd(own_counters + counter, 1U);
    } else {
      atomicAdd(counters + counter, 1ULL);
    }
  };
  const bool is_plain = fits_float && shared_counters != 0 && !bins.has_channels();
  const std::size_t size = from.size();
  const std::size_t step = std::size_t{gridDim.x} * threads * count;
  std::size_t first = (blockIdx.x * threads + threadIdx.x) * count;
  if (absent == nullptr && first + count <= size) {
    // The next pack is on its way while this one is counted.
    auto next = from.tree.template fetch<count>(from.chunk, first);
    for (; first + count <= size; first += step) {
      const auto loaded = next;
      if (first + step + count <= size) next = from.tree.template fetch<count>(from.chunk, first + step);
      pack<T, count> values;
#pragma unroll
      for (unsigned k = 0; k < count; ++k) values[k] = from.tree.value(loaded, k);
      unsigned left = is_plain ? 0 : ~0U;
      if (is_plain) {  // A value that needs more care goes to the spare counter first, so that none has a branch.
#pragma unroll
        for (unsigned k = 0; k < count; ++k) {
          const auto bin = static_cast<unsigned>(sure_bin_of(values[k]));
          atomicAdd(own_counters + least_of(bin, shared_counters), 1U);
          left |= bin >> 31U << k;
        }
      }
      if (left == 0) continue;
#pragma unroll
      for (unsigned k = 0; k < count; ++k) {
        if ((left >> k & 1U) != 0) add(values[k], first + k);
      }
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
