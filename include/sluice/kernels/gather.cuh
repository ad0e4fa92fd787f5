#pragma once

// A gather's kernels. A Body has `Out operator()(gather_index, item, item_values, checks)`.

#include "sluice/kernels/gather_plan.hpp"
#include "sluice/kernels/reader.hpp"
#include "sluice/kernels/tuning.hpp"

namespace sluice::detail {

/// The block computes `items` items from `first_item` on. Returns where in `room` they start, once all are there.
template <class Evaluator, class T>
__device__ int fill_tile(const reader<Evaluator>& from, const gather_plan& plan, std::int64_t first_item, int items,
                         T* room) {
  constexpr int count = map_values<Evaluator>;
  const std::ptrdiff_t first = first_item * from.width();
  const int size = items * static_cast<int>(from.width());
  const int padding = static_cast<int>(plan.pitch - from.width());
  const auto slot = [&](int at) { return at + padding * static_cast<int>(plan.in_width.quotient(at)); };
  const std::ptrdiff_t stream_begin = from.stream_begin();
  const std::ptrdiff_t stream_end = from.stream_end();
  // Packs are aligned in the chunk, and in the tile as well.
  const int early = static_cast<int>(first & (count - 1));
  T* const tile = room + early;
  for (int at = static_cast<int>(threadIdx.x) * count - early; at < size; at += block_threads * count) {
    if (at >= 0 && at + count <= size && first + at >= stream_begin && first + at + count <= stream_end) {
      const auto values = from.template load<count>(first + at);
      if (padding == 0) {
        values.store(tile + at);
      } else {
        SLUICE_DETAIL_UNROLL
        for (int each = 0; each < count; ++each) tile[slot(at + each)] = values[each];
      }
    } else {
      SLUICE_DETAIL_KEEP_LOOP
      for (int each = at < 0 ? 0 : at; each < at + count && each < size; ++each) {
        tile[slot(each)] = from.or_zero(first + each);
      }
    }
  }
  __syncthreads();
  return early;
}

/// Keeps the compiler from folding an item's place into each read's offset, which several items can then share.
__device__ inline int opaque(int value) {
  asm("" : "+r"(value));
  return value;
}

template <class Store, class... Out>
__device__ void store_results(const Store& store, const Out... results) {
  unsigned each = 0;
  (store(each++, results), ...);
}

/// The blocks of one row of the grid share a tile's outputs. A thread takes one column of an item for each of `Each`.
template <class Evaluator, class Body, class Out, unsigned... Each>
__global__ void __launch_bounds__(block_threads)
    tiled_gather_kernel(const __grid_constant__ reader<Evaluator> from, const __grid_constant__ gather_chunk chunk,
                        const __grid_constant__ Body body, Out* out, end_flag flag, unsigned tile_items) {
  using T = typename Evaluator::value_type;
  extern __shared__ uint4 shared_words[];
  T* const room = reinterpret_cast<T*>(shared_words);
  const gather_plan& plan = chunk.plan;
  const std::uint32_t width = plan.out_columns.divisor();
  const auto pitch = static_cast<int>(plan.pitch);
  const auto outputs = static_cast<std::int64_t>(chunk.out.get().count);
  for (std::int64_t begin = std::int64_t{blockIdx.x} * tile_items; begin < outputs;
       begin += std::int64_t{gridDim.x} * tile_items) {
    const auto count = static_cast<std::uint32_t>(outputs - begin < tile_items ? outputs - begin : tile_items);
    const std::int64_t first_item = chunk.item_of(begin) + plan.range.first;
    const auto items = static_cast<int>(chunk.item_of(begin + count - 1) + plan.range.last + 1 - first_item);
    const int start = fill_tile(from, plan, first_item, items, room);
    const std::uint32_t rows = (count + sizeof...(Each) - 1) / sizeof...(Each);
    for (std::uint32_t at = blockIdx.y * block_threads + threadIdx.x; at < rows * width;
         at += gridDim.y * block_threads) {
      const std::uint32_t row = plan.out_columns.quotient(at);
      const std::uint32_t column = at - row * width;
      // Neither a branch nor a store lies between the calls, so that the compiler can share their loads. Past the
      // tile's end it computes the last output again.
      const std::int64_t own_outputs[] = {begin + (row + Each * rows < count ? row + Each * rows : count - 1)...};
      const std::int64_t own_items[] = {chunk.item_of(own_outputs[Each])...};
      const gather_index indices[] = {chunk.index_of(own_outputs[Each], own_items[Each], column)...};
      store_results(
          [&](unsigned each, const Out& result) {
            if (row + each * rows < count) out[(begin + row + each * rows) * width + column] = result;
          },
          body(indices[Each], own_items[Each],
               {room + opaque(start + static_cast<int>(own_items[Each] - first_item) * pitch), pitch}, false)...);
    }
    __syncthreads();
  }
  raise_flag(flag);
}

template <class T, class Body, class Out>
__global__ void __launch_bounds__(block_threads)
    gather_kernel(const __grid_constant__ reader<plain_leaf<T>> from, const __grid_constant__ gather_chunk chunk,
                  const __grid_constant__ Body body, Out* __restrict__ out, end_flag flag) {
  const T* __restrict__ const values = from.data();
  const divider64& width = chunk.plan.out_width;
  const int pitch = chunk.plan.in_axes.values[0];
  const std::uint64_t size = chunk.out.get().count * width.divisor();
  for (std::uint64_t at = blockIdx.x * block_threads + threadIdx.x; at < size; at += gridDim.x * block_threads) {
    const auto output = static_cast<std::int64_t>(width.quotient(at));
    const std::int64_t item = chunk.item_of(output);
    out[at] = body(chunk.index_of(output, item, width.remainder(at)), item, {values + item * pitch, pitch}, false);
  }
  raise_flag(flag);
}

template <class Evaluator, class Body, class Out, unsigned... Each>
struct gather_kernels {
  template <unsigned Which>
  static constexpr auto at() {
    if constexpr (Which == gather_in_place) {
      return &gather_kernel<typename Evaluator::value_type, Body, Out>;
    } else {
      return &tiled_gather_kernel<Evaluator, Body, Out, Each...>;
    }
  }
};

}  // namespace sluice::detail
