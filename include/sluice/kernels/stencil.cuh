#pragma once

#include "sluice/kernels/gather.cuh"
#include "sluice/kernels/image_filters.hpp"
#include "sluice/kernels/stencil_plan.hpp"

namespace sluice::detail {

template <class Evaluator, class T>
__device__ void fill_stencil_tile(const reader<Evaluator>& from, const stencil_plan& plan,
                                  const stencil_plan::corner& first, std::int64_t volumes, T* tile) {
  constexpr int count = map_values<Evaluator>;
  const stencil_axis& along = plan.axes[2];
  T outside = zero_value<T>();
  if constexpr (sizeof(T) <= sizeof plan.outside) memcpy(static_cast<void*>(&outside), &plan.outside, sizeof(T));
  const std::uint32_t held_rows =
      static_cast<std::uint32_t>(least_of<std::int64_t>(plan.tile_volumes, volumes - first.volume)) *
      plan.axes[0].held.divisor() * plan.axes[1].held.divisor();
  const auto start_of = [&](std::uint32_t row) {
    const std::uint32_t plane = plan.axes[1].held.quotient(row);
    return plan.held_row_start(first, plan.axes[0].held.quotient(plane), plan.axes[0].held.remainder(plane),
                               plan.axes[1].held.remainder(row));
  };
  const std::int64_t first_column = std::int64_t{first.index[2]} - along.margin;
  for (std::uint32_t at = threadIdx.x; at < held_rows * along.held.divisor(); at += block_threads) {
    const std::int64_t column = first_column + along.held.remainder(at) * count;
    if (column < 0 || column + count > along.size) continue;
    if (const std::ptrdiff_t start = start_of(along.held.quotient(at)); start >= 0) {
      from.template load<count>(start + column).store(tile + at * count);
    } else {
      for (int each = 0; each < count; ++each) tile[at * count + each] = outside;
    }
  }
  // What lies before a row or after its last whole pack has a loop of its own, or every warp would wait for a lane.
  const std::int64_t begin = std::int64_t{first.index[2]} - along.before;
  const std::int64_t end = std::int64_t{first.index[2]} + plan.outputs_along(first, 2) + along.after;
  const std::int64_t packs_end = begin > along.size / count * count ? begin : along.size / count * count;
  const auto early = static_cast<std::uint32_t>(begin < 0 ? -begin : 0);
  const auto loose = early + static_cast<std::uint32_t>(end > packs_end ? end - packs_end : 0);
  for (std::uint32_t at = threadIdx.x; at < held_rows * loose; at += block_threads) {
    const std::int64_t column = at % loose < early ? begin + at % loose : packs_end + (at % loose - early);
    const std::ptrdiff_t start = start_of(at / loose);
    const int own = start < 0 ? -1 : along.resolve(column, plan.rule);
    tile[at / loose * plan.axes[1].step + (column - first_column)] = own < 0 ? outside : from[start + own];
  }
  __syncthreads();
}

/// Stores `Count` outputs of a function that has `strip`, from row `first` on.
template <int Count, class F, class T, class Store>
__device__ void store_strip(const F& function, const T* centre, int step, int first, const Store& store) {
  T results[Count];
  function.strip(centre + first * step, step, results);
  SLUICE_DETAIL_UNROLL
  for (int each = 0; each < Count; ++each) store(first + each, results[each]);
}

/// A thread takes a strip: one column of each `Row`.
template <class Evaluator, class F, class Out, int... Row>
__global__ void __launch_bounds__(block_threads)
    stencil_kernel(const __grid_constant__ reader<Evaluator> from, const __grid_constant__ stencil_plan plan,
                   const __grid_constant__ stencil_reach reach, const __grid_constant__ F function, Out* out,
                   end_flag flag) {
  using T = typename Evaluator::value_type;
  extern __shared__ uint4 shared_words[];
  T* const tile = reinterpret_cast<T*>(shared_words);
  const std::uint64_t items = from.chunk.items.get().count;
  const auto volumes = static_cast<std::int64_t>(items * plan.volumes_per_item);
  for (std::uint64_t index = blockIdx.x; index < plan.tiles(items); index += gridDim.x) {
    const stencil_plan::corner first = plan.corner_of(index);
    fill_stencil_tile(from, plan, first, volumes, tile);
    const int tile_rows = plan.rows_are_volumes
                              ? static_cast<int>(least_of<std::int64_t>(plan.tile_volumes, volumes - first.volume))
                              : plan.outputs_along(first, 1);
    for (std::uint32_t at = threadIdx.x; at < plan.tile_strips; at += block_threads) {
      const std::uint32_t strip_row = plan.axes[2].outputs.quotient(at);
      const std::uint32_t planes = plan.strips_per_column.quotient(strip_row);
      const auto volume = static_cast<int>(plan.axes[0].outputs.quotient(planes));
      const auto plane = static_cast<int>(plan.axes[0].outputs.remainder(planes));
      const auto row = static_cast<int>(plan.strips_per_column.remainder(strip_row) * stencil_strip_rows);
      const auto column = static_cast<int>(plan.axes[2].outputs.remainder(at));
      if (first.volume + volume >= volumes || plane >= plan.outputs_along(first, 0) ||
          column >= plan.outputs_along(first, 2))
        continue;
      const int rows = tile_rows - row;
      if (rows <= 0) continue;
      const T* const centre = tile + plan.centre(volume, plane, row, column);
      Out* const to = out + plan.row_start(first.volume + volume, first.index[0] + plane, first.index[1] + row) +
                      first.index[2] + column;
      const auto store = [&](int each, const Out& result) { to[each * plan.axes[2].size] = result; };
      if constexpr (requires { F::shares_taps; }) {
        if constexpr (F::shares_taps) {
          if (rows >= stencil_strip_rows) {
            store_strip<stencil_strip_rows>(function, centre, reach.step[1], 0, store);
            continue;
          }
        }
        SLUICE_DETAIL_KEEP_LOOP
        for (int each = 0; each < least_of(rows, stencil_strip_rows); ++each) {
          store_strip<1>(function, centre, reach.step[1], each, store);
        }
      } else if (rows >= stencil_strip_rows) {
        // No store lies between the calls, so the compiler can share what they read and work out for the same rows.
        store_results(store, function(neighbours<T>(centre, reach, false, Row))...);
      } else {
        SLUICE_DETAIL_KEEP_LOOP
        for (int each = 0; each < rows; ++each) store(each, function(neighbours<T>(centre, reach, false, each)));
      }
    }
    __syncthreads();
  }
  raise_flag(flag);
}

template <class Evaluator, class F, class Out>
struct stencil_kernels {
  static_assert(stencil_strip_rows == 4);

  template <unsigned>
  static constexpr auto at() {
    return &stencil_kernel<Evaluator, F, Out, 0, 1, 2, 3>;
  }
};

}  // namespace sluice::detail
