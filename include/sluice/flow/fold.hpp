#pragma once

// The one algorithm behind reductions, scans and records: an ordered prefix over each column of a chunk, in three
// phases. Only the middle one, which is tiny, touches the lane's state and waits for the chunk before.
//
//   0  each tile of items is folded to a total
//   1  the totals become prefixes that start from the state, and the state moves on
//   2  each tile is folded again from its prefix, and every item is stored
//
// A Fold has a `value` type, `identity()`, an associative `combine(earlier, later)`, `load(item, column)`,
// `carry(column, before, after)` for phase 1 and, if `stores`, `store(item, column, before, after)`. In place of `load`
// and `store` it may have `fold_stretch<Stores>(total, begin, end)`, where a plain loop is quicker than `combine`.

#include "sluice/flow/generate.hpp"

#ifdef __CUDACC__
#include <cub/block/block_scan.cuh>
#endif

namespace sluice::detail {

/// How a chunk is cut into tiles. A block takes a narrow tile; a thread takes one column of a wide one, so that
/// neighbouring threads read neighbouring values.
struct tiling {
  static constexpr unsigned items_per_thread = 8;
  static constexpr std::size_t narrow_items = 256 * items_per_thread;
  static constexpr std::size_t wide_from_columns = 64;
  static constexpr std::size_t most_wide_tiles = 128;

  extent_ref chunk;
  std::size_t items_per_row = 1;  ///< Above 1 if an item's values are taken as one long column.
  std::size_t columns = 1;

  [[nodiscard]] SLUICE_FN std::size_t items() const { return chunk.get().count * items_per_row; }
  [[nodiscard]] SLUICE_FN bool wide() const { return columns >= wide_from_columns; }
  [[nodiscard]] SLUICE_FN std::size_t tile_items(std::size_t count) const {
    return wide() ? 16 + count / most_wide_tiles : narrow_items;
  }
  [[nodiscard]] SLUICE_FN std::size_t tiles(std::size_t count) const {
    return (count + tile_items(count) - 1) / tile_items(count);
  }
  [[nodiscard]] std::size_t most_tiles(std::size_t count) const {
    const std::size_t bound = (wide() ? count / 16 : count / narrow_items) + 1;
    return wide() && bound > most_wide_tiles ? most_wide_tiles : bound;
  }
};

/// Folds items [begin, end) of a column onto `total`.
template <bool Stores, class Fold>
SLUICE_FN typename Fold::value fold_items(const Fold& fold, typename Fold::value total, std::size_t begin,
                                          std::size_t end, std::size_t column) {
  if constexpr (requires { fold.template fold_stretch<Stores>(total, begin, end); }) {
    return fold.template fold_stretch<Stores>(total, begin, end);
  } else {
    for (std::size_t item = begin; item < end; ++item) {
      const typename Fold::value next = fold.combine(total, fold.load(item, column));
      if constexpr (Stores) fold.store(item, column, total, next);
      total = next;
    }
    return total;
  }
}

/// Phase 1 for one column.
template <class Fold, class Value>
SLUICE_FN void carry_column(const Fold& fold, Value* totals, std::size_t tiles, std::size_t columns, std::size_t column,
                            Value* state) {
  Value running = state[column];
  for (std::size_t tile = 0; tile < tiles; ++tile) {
    const Value total = totals[tile * columns + column];
    totals[tile * columns + column] = running;
    running = fold.combine(running, total);
  }
  fold.carry(column, state[column], running);
  state[column] = running;
}

/// On the CPU a chunk is one tile, and chunks run side by side.
template <bool Stores, class Fold, class Value>
void fold_chunk_on_cpu(const Fold fold, Value* totals, std::size_t items, std::size_t columns) {
  if (columns == 1) {
    if constexpr (requires { fold.load_all(items); }) {
      *totals = fold.combine(*totals, fold.load_all(items));
    } else {
      *totals = fold_items<Stores>(fold, *totals, 0, items, 0);
    }
    return;
  }
  for (std::size_t item = 0; item < items; ++item) {
    for (std::size_t column = 0; column < columns; ++column) {
      totals[column] = fold_items<Stores>(fold, totals[column], item, item + 1, column);
    }
  }
}

template <class Fold>
void fold_on_cpu(const Fold& fold, const tiling& cut, const call& arguments) {
  using value = typename Fold::value;
  auto* const totals = static_cast<value*>(arguments.scratch);
  if (arguments.phase == 0) {
    for (std::size_t column = 0; column < cut.columns; ++column) totals[column] = fold.identity();
    fold_chunk_on_cpu<false>(fold, totals, cut.items(), cut.columns);
  } else if (arguments.phase == 1) {
    for (std::size_t column = 0; column < cut.columns; ++column) {
      carry_column(fold, totals, 1, cut.columns, column, static_cast<value*>(arguments.state));
    }
  } else {
    fold_chunk_on_cpu<Fold::stores>(fold, totals, cut.items(), cut.columns);
  }
}

inline namespace SLUICE_COMPILER {

#ifdef __CUDACC__
template <class Fold>
struct combiner_of {
  const Fold& fold;

  __device__ auto operator()(const typename Fold::value& earlier, const typename Fold::value& later) const {
    return fold.combine(earlier, later);
  }
};

template <class Fold>
using block_scan = cub::BlockScan<typename Fold::value, block_threads, cub::BLOCK_SCAN_WARP_SCANS>;

/// Phases 0 and 2. Each thread has a run of consecutive items, so the order holds for any associative operator.
template <bool Stores, class Fold>
__global__ void __launch_bounds__(block_threads)
    fold_tiles_kernel(const __grid_constant__ Fold fold, tiling cut, typename Fold::value* totals) {
  using value = typename Fold::value;
  __shared__ typename block_scan<Fold>::TempStorage storage;
  const std::size_t items = cut.items();
  const std::size_t cells = cut.tiles(items) * cut.columns;
  const auto clipped = [&](std::size_t item) { return item < items ? item : items; };
  if (Fold::may_be_wide && cut.wide()) {
    for (std::size_t cell = blockIdx.x * block_threads + threadIdx.x; cell < cells; cell += gridDim.x * block_threads) {
      const std::size_t begin = cell / cut.columns * cut.tile_items(items);
      totals[cell] = fold_items<Stores>(fold, Stores ? totals[cell] : fold.identity(), begin,
                                        clipped(begin + cut.tile_items(items)), cell % cut.columns);
    }
    return;
  }
  for (std::size_t cell = blockIdx.x; cell < cells; cell += gridDim.x) {
    const std::size_t column = cell % cut.columns;
    const std::size_t begin = cell / cut.columns * tiling::narrow_items + threadIdx.x * tiling::items_per_thread;
    const std::size_t end = clipped(begin + tiling::items_per_thread);
    const value own = fold_items<false>(fold, fold.identity(), begin, end, column);
    value before = fold.identity();
    value all = before;
    block_scan<Fold>(storage).ExclusiveScan(own, before, Stores ? totals[cell] : fold.identity(),
                                            combiner_of<Fold>{fold}, all);
    if constexpr (Stores) {
      fold_items<true>(fold, before, begin, end, column);
    } else if (threadIdx.x == 0) {
      totals[cell] = all;
    }
    __syncthreads();
  }
}

/// Phase 1.
template <class Fold>
__global__ void __launch_bounds__(block_threads)
    fold_carry_kernel(const __grid_constant__ Fold fold, tiling cut, typename Fold::value* totals,
                      typename Fold::value* state) {
  using value = typename Fold::value;
  __shared__ typename block_scan<Fold>::TempStorage storage;
  const std::size_t tiles = cut.tiles(cut.items());
  if (Fold::may_be_wide && cut.wide()) {
    for (std::size_t column = blockIdx.x * block_threads + threadIdx.x; column < cut.columns;
         column += gridDim.x * block_threads) {
      carry_column(fold, totals, tiles, cut.columns, column, state);
    }
    return;
  }
  const std::size_t column = blockIdx.x;
  const value first = state[column];
  value running = first;
  __syncthreads();
  for (std::size_t base = 0; base < tiles; base += block_threads) {
    const std::size_t tile = base + threadIdx.x;
    value* const cell = totals + tile * cut.columns + column;
    value before = running;
    value all = running;
    block_scan<Fold>(storage).ExclusiveScan(tile < tiles ? *cell : fold.identity(), before, running,
                                            combiner_of<Fold>{fold}, all);
    if (tile < tiles) *cell = before;
    running = fold.combine(running, all);
    __syncthreads();
  }
  if (threadIdx.x == 0) {
    fold.carry(column, first, running);
    state[column] = running;
  }
}

template <class Fold>
void fold_on_gpu(const Fold& fold, const tiling& cut, const call& arguments) {
  using value = typename Fold::value;
  auto* const totals = static_cast<value*>(arguments.scratch);
  const std::size_t per_block = cut.wide() ? block_threads : 1;
  const unsigned blocks =
      blocks_for(cut.most_tiles(cut.chunk.known.count * cut.items_per_row) * cut.columns, per_block);
  if (arguments.phase == 0) {
    fold_tiles_kernel<false><<<blocks, block_threads, 0, arguments.stream>>>(fold, cut, totals);
  } else if (arguments.phase == 1) {
    fold_carry_kernel<<<blocks_for(cut.columns, per_block), block_threads, 0, arguments.stream>>>(
        fold, cut, totals, static_cast<value*>(arguments.state));
  } else if constexpr (Fold::stores) {
    fold_tiles_kernel<true><<<blocks, block_threads, 0, arguments.stream>>>(fold, cut, totals);
  }
}
#endif

/// Gives a stage the phases, state, scratch space and code of the Fold that `bind(call)` returns.
template <class Bind, class Value>
void make_fold(stage& made, const Value& first_state, std::size_t columns, std::size_t items_per_row, Bind bind) {
  using Fold = std::invoke_result_t<Bind, const call&>;
  made.phases = Fold::stores ? 3 : 2;
  made.state_phase = 1;
  made.state = bytes_of<Value>(std::vector<Value>(columns, first_state));
  made.scratch_bytes = [=](std::size_t items, bool) {
    return tiling{{}, items_per_row, columns}.most_tiles(items * items_per_row) * columns * sizeof(Value);
  };
  made.cpu = [=](const call& arguments) {
    fold_on_cpu(bind(arguments), {arguments.in, items_per_row, columns}, arguments);
  };
#ifdef __CUDACC__
  made.cuda = [=](const call& arguments) {
    fold_on_gpu(bind(arguments), {arguments.in, items_per_row, columns}, arguments);
  };
#endif
}

}  // namespace SLUICE_COMPILER
}  // namespace sluice::detail
