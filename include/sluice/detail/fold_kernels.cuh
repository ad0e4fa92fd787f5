#pragma once

// The kernels behind reductions, scans, runs, keys and text. A team folds consecutive rows, and CUB's reductions and
// scans keep the order of threads, so an operator need not commute.
//
// A Source has `fetch(row, column, further_rows)`, which only loads, and `element(fetched)`, which computes, so that a
// thread can have many loads in flight. A Fold has a `value` type and
//
//   value identity()
//   value add(value, element, row)           the total with one more element
//   value combine(earlier, later)            associative
//
// For a reduction it also has `close(group, column, total)`. For a scan it has `carry(column, before, after)`, which
// sees the totals at the chunk's two ends, and either `store(row, column, before, after)` or, so that a block can
// transpose its results and store them coalesced, a `result` type, `finish(after)` and `put(row, column, result)`.

#include <cub/block/block_load.cuh>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <cuda/std/utility>

#include "sluice/detail/fold_cut.hpp"
#include "sluice/detail/warp.cuh"

namespace sluice::detail {
inline namespace SLUICE_COMPILER {

inline constexpr unsigned fold_threads = gpu_fold_tuning::threads;

template <class Source>
using fetched_t = decltype(::cuda::std::declval<const Source&>().fetch(0, 0, 0));
template <class Source>
using element_t = decltype(::cuda::std::declval<const Source&>().element(::cuda::std::declval<fetched_t<Source>>()));

template <class Fold>
concept gives_results = requires { typename Fold::result; };

template <class Fold>
struct result_or_byte {
  using type = char;
};
template <gives_results Fold>
struct result_or_byte<Fold> {
  using type = typename Fold::result;
};

template <class Fold, class Source>
struct fold_sizes {
  static constexpr bool scans = requires { &Fold::carry; };
  static constexpr std::size_t most = scans ? gpu_fold_tuning::scan_tile_values : gpu_fold_tuning::reduce_tile_values;
  /// An odd number, with which a transposition has no bank conflicts and needs no padding.
  template <class T>
  static constexpr int fitting = (values_in<T, gpu_fold_tuning::tile_bytes, most> - 1) | 1U;
  static constexpr int per_thread =
      std::min({fitting<fetched_t<Source>>, fitting<element_t<Source>>, fitting<typename result_or_byte<Fold>::type>});
  static constexpr int tile_rows = per_thread * fold_threads;
  static constexpr bool unrolled = sizeof(typename Fold::value) <= gpu_fold_tuning::most_unrolled_bytes;
  static constexpr int batch =
      unrolled ? values_in<fetched_t<Source>, gpu_fold_tuning::batch_bytes, gpu_fold_tuning::most_batch_values> : 1;
};

template <class Fold>
struct combiner_of {
  const Fold& fold;

  __device__ typename Fold::value operator()(const typename Fold::value& earlier,
                                             const typename Fold::value& later) const {
    return fold.combine(earlier, later);
  }
};

/// Calls `body(cell, group, part, column, rows of the group)` for the cells of the groups [first, end) that fall to
/// the calling thread's team, which has `team_threads` threads.
template <class Body>
__device__ void for_own_cells(const fold_cut& cut, row_range groups, unsigned team_threads, const Body& body) {
  const std::size_t rows = cut.matrix.rows();
  const std::size_t columns = cut.matrix.columns;
  const std::size_t end = least_of(groups.end, cut.matrix.groups(rows)) * cut.parts * columns;
  const unsigned teams = fold_threads / team_threads;
  for (std::size_t cell = groups.begin * cut.parts * columns + blockIdx.x * teams + threadIdx.x / team_threads;
       cell < end; cell += gridDim.x * teams) {
    const std::size_t row = cell / columns;
    const std::size_t group = row / cut.parts;
    body(cell, group, row - group * cut.parts, cell - row * columns, cut.matrix.group(group, rows));
  }
}

inline constexpr row_range all_groups{0, fold_matrix::endless};

/// One thread folds rows onto `total`, with a batch of loads in flight. Loads past the end repeat the last row, since
/// a branch around each would make it wait for the one before.
template <bool Stores, class Fold, class Source>
__device__ typename Fold::value fold_rows(const Fold& fold, const Source& source, typename Fold::value total,
                                          row_range rows, std::size_t column) {
  constexpr int batch = fold_sizes<Fold, Source>::batch;
#pragma unroll 1
  for (std::size_t first = rows.begin; first < rows.end; first += batch) {
    const int valid = static_cast<int>(least_of<std::size_t>(rows.end - first, batch));
    uninitialized<fetched_t<Source>> loaded[batch];
#pragma unroll
    for (int k = 0; k < batch; ++k) loaded[k] = source.fetch(first + least_of(k, valid - 1), column, 0);
#pragma unroll
    for (int k = 0; k < batch; ++k) {
      if (k >= valid) continue;
      const typename Fold::value next = fold.add(total, source.element(loaded[k].value), first + k);
      if constexpr (Stores && gives_results<Fold>) {
        fold.put(first + k, column, fold.finish(next));
      } else if constexpr (Stores) {
        fold.store(first + k, column, total, next);
      }
      total = next;
    }
  }
  return total;
}

/// A block's tile of one column. It is loaded coalesced, and each thread then holds consecutive rows.
template <class Fold, class Source>
class fold_tile {
 public:
  using sizes = fold_sizes<Fold, Source>;
  using fetched = uninitialized<fetched_t<Source>>;
  using loader = cub::BlockLoad<fetched, fold_threads, sizes::per_thread,
                                sizes::per_thread == 1 ? cub::BLOCK_LOAD_DIRECT : cub::BLOCK_LOAD_WARP_TRANSPOSE>;

  __device__ fold_tile(const Source& source, row_range rest, std::size_t column, typename loader::TempStorage& storage)
      : rows_(static_cast<int>(least_of<std::size_t>(rest.end - rest.begin, sizes::tile_rows))), first_(rest.begin) {
    fetched loaded[sizes::per_thread];
    loader(storage).Load(clamped_rows{source, first_, column, rows_ - 1}, loaded);
#pragma unroll
    for (int k = 0; k < sizes::per_thread; ++k) elements_[k] = source.element(loaded[k].value);
  }

  [[nodiscard]] __device__ int rows() const { return rows_; }

  /// Folds this thread's rows onto `total`, and calls `visit(k, row, before, after)` for each.
  template <class Visit>
  __device__ typename Fold::value fold_own(const Fold& fold, typename Fold::value total, const Visit& visit) const {
    const int own = static_cast<int>(threadIdx.x) * sizes::per_thread;
#pragma unroll(sizes::unrolled ? sizes::per_thread : 1)
    for (int k = 0; k < sizes::per_thread; ++k) {
      if (own + k >= rows_) continue;
      const typename Fold::value next = fold.add(total, elements_[k].value, first_ + own + k);
      visit(k, first_ + own + k, total, next);
      total = next;
    }
    return total;
  }
  [[nodiscard]] __device__ typename Fold::value own_total(const Fold& fold) const {
    return fold_own(fold, fold.identity(), [](int, std::size_t, const auto&, const auto&) {});
  }

 private:
  struct clamped_rows {
    const Source& source;
    std::size_t first;
    std::size_t column;
    int last;

    __device__ fetched operator[](int row) const { return source.fetch(first, column, least_of(row, last)); }
  };

  uninitialized<element_t<Source>> elements_[sizes::per_thread];
  int rows_;
  std::size_t first_;
};

/// A block stores the total of each of its cells.
template <class Fold, class Source>
__global__ void __launch_bounds__(fold_threads)
    reduce_tiles_kernel(const __grid_constant__ Fold fold, const __grid_constant__ Source source, const fold_cut cut,
                        typename Fold::value* totals) {
  using value = typename Fold::value;
  using tile = fold_tile<Fold, Source>;
  using block_reduce = cub::BlockReduce<value, fold_threads, cub::BLOCK_REDUCE_WARP_REDUCTIONS>;
  __shared__ typename tile::loader::TempStorage loading;
  __shared__ typename block_reduce::TempStorage reducing;
  for_own_cells(cut, {0, fold_matrix::endless}, fold_threads,
                [&](std::size_t cell, std::size_t, std::size_t part, std::size_t column, row_range group) {
                  value total = fold.identity();
                  for (row_range rest = group.share(part, cut.parts, tile::sizes::tile_rows); rest.begin < rest.end;
                       rest.begin += tile::sizes::tile_rows) {
                    const value own = tile(source, rest, column, loading).own_total(fold);
                    __syncthreads();
                    const value all = block_reduce(reducing).Reduce(own, combiner_of<Fold>{fold});
                    if (threadIdx.x == 0) total = fold.combine(total, all);
                  }
                  if (threadIdx.x == 0) totals[cell] = total;
                });
}

/// A thread or a warp stores the total of each of its cells or, without `totals`, closes its group.
template <class Fold, class Source>
__global__ void __launch_bounds__(fold_threads)
    reduce_rows_kernel(const __grid_constant__ Fold fold, const __grid_constant__ Source source, const fold_cut cut,
                       typename Fold::value* totals, row_range groups) {
  using value = typename Fold::value;
  __shared__ typename cub::WarpReduce<value>::TempStorage reducing[fold_threads / warp_threads];
  const unsigned lanes = cut.team == fold_team::warp ? warp_threads : 1;
  const unsigned lane = threadIdx.x % lanes;
  for_own_cells(
      cut, groups, lanes,
      [&](std::size_t cell, std::size_t group, std::size_t part, std::size_t column, row_range rows) {
        const row_range own = rows.share(part * lanes + lane, cut.parts * lanes);
        value total = fold_rows<false>(fold, source, fold.identity(), own, column);
        if (lanes != 1) {
          total = cub::WarpReduce<value>(reducing[threadIdx.x / warp_threads]).Reduce(total, combiner_of<Fold>{fold});
        }
        if (lane != 0) return;
        if (totals != nullptr) {
          totals[cell] = total;
        } else if constexpr (requires { fold.close(group, column, total); }) {
          fold.close(group, column, total);
        }
      });
}

/// A block scans each of its cells, starting from the cell's seed.
template <class Fold, class Source>
__global__ void __launch_bounds__(fold_threads)
    scan_tiles_kernel(const __grid_constant__ Fold fold, const __grid_constant__ Source source, const fold_cut cut,
                      const typename Fold::value* seeds) {
  using value = typename Fold::value;
  using tile = fold_tile<Fold, Source>;
  constexpr int per_thread = tile::sizes::per_thread;
  constexpr bool transposes = gives_results<Fold> && per_thread > 1;
  using result = uninitialized<std::conditional_t<transposes, typename result_or_byte<Fold>::type, char>>;
  using block_scan = cub::BlockScan<value, fold_threads, cub::BLOCK_SCAN_WARP_SCANS>;
  using exchange = cub::BlockExchange<result, fold_threads, per_thread>;
  __shared__ union {
    typename tile::loader::TempStorage loading;
    typename exchange::TempStorage storing;
  } transposing;
  __shared__ typename block_scan::TempStorage scanning;
  for_own_cells(
      cut, {0, fold_matrix::endless}, fold_threads,
      [&](std::size_t cell, std::size_t, std::size_t part, std::size_t column, row_range group) {
        value running = seeds[cell];
        for (row_range rest = group.share(part, cut.parts, tile::sizes::tile_rows); rest.begin < rest.end;
             rest.begin += tile::sizes::tile_rows) {
          const tile loaded(source, rest, column, transposing.loading);
          value before = running;
          value all = running;
          block_scan(scanning).ExclusiveScan(loaded.own_total(fold), before, running, combiner_of<Fold>{fold}, all);
          running = fold.combine(running, all);
          result results[per_thread];
          loaded.fold_own(fold, before, [&](int k, std::size_t row, const value& from, const value& to) {
            if constexpr (transposes) {
              results[k] = fold.finish(to);
            } else if constexpr (gives_results<Fold>) {
              fold.put(row, column, fold.finish(to));
            } else {
              fold.store(row, column, from, to);
            }
          });
          if constexpr (transposes) {
            exchange(transposing.storing).BlockedToWarpStriped(results, results);
            const int first = threadIdx.x / warp_threads * warp_threads * per_thread + threadIdx.x % warp_threads;
#pragma unroll
            for (int k = 0; k < per_thread; ++k) {
              const int row = first + k * warp_threads;
              if (row < loaded.rows()) fold.put(rest.begin + row, column, results[k].value);
            }
          }
          __syncthreads();
        }
      });
}

/// A thread or a warp scans each of its cells, starting from the cell's seed, or from the identity without `seeds`.
/// If it `carries`, a cell is a whole column and its seed is the state, which moves on.
template <class Fold, class Source>
__global__ void __launch_bounds__(fold_threads)
    scan_rows_kernel(const __grid_constant__ Fold fold, const __grid_constant__ Source source, const fold_cut cut,
                     typename Fold::value* seeds, bool carries) {
  using value = typename Fold::value;
  __shared__ typename cub::WarpScan<value>::TempStorage scanning[fold_threads / warp_threads];
  const unsigned lanes = cut.team == fold_team::warp ? warp_threads : 1;
  const unsigned lane = threadIdx.x % lanes;
  for_own_cells(cut, {0, fold_matrix::endless}, lanes,
                [&](std::size_t cell, std::size_t, std::size_t part, std::size_t column, row_range rows) {
                  const row_range own = rows.share(part * lanes + lane, cut.parts * lanes);
                  const value seed = seeds != nullptr ? seeds[cell] : fold.identity();
                  value total = seed;
                  if (lanes != 1) {
                    cub::WarpScan<value>(scanning[threadIdx.x / warp_threads])
                        .ExclusiveScan(fold_rows<false>(fold, source, fold.identity(), own, column), total, seed,
                                       combiner_of<Fold>{fold});
                    __syncwarp();  // Every lane has read the seed.
                  }
                  total = fold_rows<true>(fold, source, total, own, column);
                  if (!carries || lane != lanes - 1) return;
                  fold.carry(column, seed, total);
                  if (seeds != nullptr) seeds[cell] = total;
                });
}

}  // namespace SLUICE_COMPILER
}  // namespace sluice::detail
