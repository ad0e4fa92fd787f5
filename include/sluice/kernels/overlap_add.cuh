#pragma once

#include "sluice/kernels/overlap_add.hpp"
#include "sluice/kernels/reader.hpp"
#include "sluice/kernels/tuning.hpp"

namespace sluice::detail {

/// `Count` values of the output, which have the same frames, add up their pieces, the oldest first.
template <unsigned Count, class Evaluator>
__device__ void add_pieces(const reader<Evaluator>& from, const overlap_plan& plan, std::ptrdiff_t begin,
                           std::size_t first, typename Evaluator::value_type* out) {
  using T = typename Evaluator::value_type;
  const std::uint32_t bin = plan.hop.remainder(first);
  const auto newest = static_cast<std::ptrdiff_t>(plan.hop.quotient(first) * plan.size + bin);
  pack<T, Count> totals;
#pragma unroll
  for (unsigned k = 0; k < Count; ++k) totals[k] = T{};
#pragma unroll 2
  for (std::uint32_t back = plan.history + (bin < plan.oldest_piece() ? 1 : 0); back-- != 0;) {
    const std::ptrdiff_t index = newest - back * plan.step();
    const pack<T, Count> piece = from.template load<Count>(index >= begin ? index : newest);
#pragma unroll
    for (unsigned k = 0; k < Count; ++k) {
      if (index >= begin) totals[k] = static_cast<T>(totals[k] + piece[k]);
    }
  }
  totals.store(out + first);
}

template <class Evaluator>
__global__ void __launch_bounds__(block_threads)
    overlap_add_kernel(const __grid_constant__ reader<Evaluator> from, const __grid_constant__ overlap_plan plan,
                       typename Evaluator::value_type* out) {
  constexpr unsigned count = map_values<Evaluator>;
  const extent items = from.chunk.items.get();
  const std::size_t size = items.count * plan.out_width;
  const std::ptrdiff_t begin = plan.first_value(items.position);
  for (std::size_t first = (std::size_t{blockIdx.x} * block_threads + threadIdx.x) * count; first < size;
       first += std::size_t{gridDim.x} * block_threads * count) {
    const std::uint32_t bin = plan.hop.remainder(first);
    if (bin + count <= (bin < plan.oldest_piece() ? plan.oldest_piece() : plan.hop.divisor())) {
      add_pieces<count>(from, plan, begin, first, out);
      continue;
    }
#pragma unroll 1
    for (std::size_t at = first; at < least_of(first + count, size); ++at) add_pieces<1>(from, plan, begin, at, out);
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
