#pragma once

#include "sluice/kernels/reader.hpp"
#include "sluice/kernels/tuning.hpp"

namespace sluice::detail {

/// A thread takes one pack of consecutive values. Packs start where the output is aligned.
template <class Evaluator>
__global__ void __launch_bounds__(block_threads)
    map_kernel(const __grid_constant__ reader<Evaluator> from, typename Evaluator::value_type* out, end_flag flag) {
  constexpr std::ptrdiff_t count = map_values<Evaluator>;
  const std::ptrdiff_t size = from.size();
  const std::ptrdiff_t early = values_past_word<count>(out);
  for (std::ptrdiff_t first = (blockIdx.x * block_threads + threadIdx.x) * count - early; first < size;
       first += gridDim.x * block_threads * count) {
    if (first >= 0 && first + count <= size) {
      from.template load<count>(first).store(out + first);
    } else {
      SLUICE_DETAIL_KEEP_LOOP
      for (std::ptrdiff_t at = first < 0 ? 0 : first; at < first + count && at < size; ++at) out[at] = from[at];
    }
  }
  raise_flag(flag);
}

/// The kernels of one stage, for nvcc and NVRTC to instantiate. Each family has such a list.
template <class Evaluator>
struct map_kernels {
  template <unsigned>
  static constexpr auto at() {
    return &map_kernel<Evaluator>;
  }
};

}  // namespace sluice::detail
