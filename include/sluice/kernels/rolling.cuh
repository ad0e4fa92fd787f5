#pragma once

#include "sluice/kernels/rolling.hpp"
#include "sluice/kernels/tuning.hpp"

namespace sluice::detail {

template <class Reducer, class Evaluator>
__global__ void __launch_bounds__(rolling_tuning::threads)
    short_windows_kernel(const __grid_constant__ rolling_pass pass, const __grid_constant__ Reducer reducer,
                         const __grid_constant__ reader<Evaluator> from) {
  constexpr std::ptrdiff_t of_block = rolling_tuning::threads * rolling_tuning::short_batch;
  const rolling_cells<Reducer, Evaluator> cells(pass, reducer, from);
  for (std::ptrdiff_t first = blockIdx.x * of_block + threadIdx.x; first < from.size(); first += gridDim.x * of_block) {
    cells.template fold_short<rolling_tuning::short_batch, rolling_tuning::threads>(first);
  }
}

template <class Reducer, class Evaluator>
__global__ void __launch_bounds__(rolling_tuning::threads)
    segment_totals_kernel(const __grid_constant__ rolling_pass pass, const __grid_constant__ Reducer reducer,
                          const __grid_constant__ reader<Evaluator> from) {
  const rolling_cells<Reducer, Evaluator> cells(pass, reducer, from);
  const std::size_t count = pass.rows * from.width();
  for (std::size_t cell = blockIdx.x * blockDim.x + threadIdx.x; cell < count; cell += gridDim.x * blockDim.x) {
    cells.store_total(cell);
  }
}

/// With few columns a block takes whole segments, and stores their results from shared memory, side by side.
template <class Reducer, class Evaluator>
__global__ void __launch_bounds__(rolling_tuning::threads)
    segment_windows_kernel(const __grid_constant__ rolling_pass pass, const __grid_constant__ Reducer reducer,
                           const __grid_constant__ reader<Evaluator> from) {
  using namespace rolling_tuning;
  using result = result_t<Reducer>;
  constexpr bool fits = sizeof(result) <= 32;
  __shared__ __align__(32) std::byte room[fits ? threads * segment * sizeof(result) : 1];
  auto* const staged = reinterpret_cast<result*>(room);
  const rolling_cells<Reducer, Evaluator> cells(pass, reducer, from);
  const unsigned width = from.width();
  const bool stages = fits && width < warp_threads;
  const unsigned of_block = stages ? threads / width * width : threads;
  const std::size_t count = cells.count();
  for (std::size_t first = std::size_t{blockIdx.x} * of_block; first < count; first += gridDim.x * of_block) {
    const std::size_t cell = first + threadIdx.x;
    const std::ptrdiff_t own = cells.first_of(cell);
    const std::ptrdiff_t start = cells.first_of(first);
    if (threadIdx.x < of_block && cell < count) {
      cells.fold_windows(cell, [&](int k, const result& finished) {
        if (stages) {
          staged[static_cast<unsigned>(own - start) + k * width] = finished;
        } else {
          cells.store(own + k * std::ptrdiff_t{width}, finished);
        }
      });
    }
    if (!stages) continue;
    __syncthreads();
#pragma unroll
    for (unsigned at = 0; at < threads * segment; at += threads) {
      if (at + threadIdx.x < of_block * segment) cells.store(start + at + threadIdx.x, staged[at + threadIdx.x]);
    }
    __syncthreads();
  }
}

template <class Reducer, class Evaluator>
struct rolling_kernels {
  template <unsigned Which>
  static constexpr auto at() {
    using totals = plain_leaf<accumulator_t<Reducer>>;
    if constexpr (Which == short_windows) return &short_windows_kernel<Reducer, Evaluator>;
    if constexpr (Which == segment_totals) return &segment_totals_kernel<Reducer, Evaluator>;
    if constexpr (Which == segment_windows) return &segment_windows_kernel<Reducer, Evaluator>;
    if constexpr (Which == upper_totals) return &segment_totals_kernel<of_totals<Reducer>, totals>;
    if constexpr (Which == upper_windows) return &segment_windows_kernel<of_totals<Reducer>, totals>;
  }
};

}  // namespace sluice::detail
