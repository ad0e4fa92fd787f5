#pragma once

#include "sluice/kernels/complex.hpp"
#include "sluice/kernels/strided.hpp"
#include "sluice/kernels/tuning.hpp"

namespace sluice::detail {

template <class Evaluator, class Taper>
__global__ void __launch_bounds__(block_threads)
    strided_kernel(const __grid_constant__ reader<Evaluator> from, const __grid_constant__ strided_chunk chunk,
                   typename Evaluator::value_type* out, end_flag flag) {
  using T = typename Evaluator::value_type;
  constexpr int count = map_values<Evaluator>;
  const auto finish = [&](const T& value, int bin) {
    return tapered<Taper>(value, chunk.taper, bin * chunk.taper_step);
  };
  const extent in = from.chunk.items.get();
  const std::uint64_t groups = chunk.groups(in);
  const std::uint64_t runs = chunk.runs.count(groups);
  const std::ptrdiff_t start = chunk.first_value(in, from.width());
  const std::int64_t step = chunk.runs.step();
  const std::ptrdiff_t stream_end = from.stream_end();
  for (std::uint64_t index = blockIdx.x * block_threads + threadIdx.x; index < runs;
       index += gridDim.x * block_threads) {
    const strided_runs::run run = chunk.runs.at(index, groups);
    const std::ptrdiff_t first = start + run.from;
    if (run.count == count && first + (count - 1) * step < stream_end) {
      pack<T, count> values;
      if (step == 1) {
        values = from.template load<count>(first);
      } else {
        SLUICE_DETAIL_UNROLL
        for (int each = 0; each < count; ++each) values[each] = from[first + each * step];
      }
      SLUICE_DETAIL_UNROLL
      for (int each = 0; each < count; ++each) values[each] = finish(values[each], run.bin + each);
      values.store(out + run.to);
    } else {
      SLUICE_DETAIL_KEEP_LOOP
      for (int each = 0; each < run.count; ++each) {
        const std::ptrdiff_t at = first + each * step;
        out[run.to + each] = finish(at < stream_end ? from[at] : zero_value<T>(), run.bin + each);
      }
    }
  }
  raise_flag(flag);
}

template <class Evaluator, class Taper>
struct strided_kernels {
  template <unsigned>
  static constexpr auto at() {
    return &strided_kernel<Evaluator, Taper>;
  }
};

}  // namespace sluice::detail
