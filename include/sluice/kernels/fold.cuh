#pragma once

// The kernels behind reductions, scans, runs, keys and text. A team folds consecutive rows and keeps their order, so an
// operator need not commute.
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

#include "sluice/kernels/fold_cut.hpp"
#include "sluice/kernels/reader.hpp"
#include "sluice/kernels/reductions.hpp"
#include "sluice/kernels/runs.hpp"
#include "sluice/kernels/warp.cuh"

namespace sluice::detail {

inline constexpr unsigned fold_threads = gpu_fold_tuning::threads;
inline constexpr unsigned fold_warps = fold_threads / warp_threads;

/// Such a Fold has a `reducer`, and the call's `given.absent`, which only `fold_rows` heeds.
template <class Fold>
concept leaves_rows_out = Fold::leaves_rows_out;

/// Such a Source has a reader, from which it can load several rows at once.
template <class Source>
concept packs_rows = requires { Source::pack_rows; };

/// A chunk's values, as a Source.
template <class Evaluator>
struct chunk_source {
  /// The rows of a single column that a thread loads at once.
  static constexpr unsigned pack_rows = least_of(values_per_word(Evaluator::facts.widest), 8U);

  std::uint32_t columns;
  reader<Evaluator> from;

  __device__ typename reader<Evaluator>::fetched_one fetch(std::size_t row, std::size_t column,
                                                           std::uint32_t further_rows) const {
    return from.fetch_one(row * columns + column, further_rows * columns);
  }
  __device__ typename Evaluator::value_type element(const typename reader<Evaluator>::fetched_one& loaded) const {
    return from.value_of(loaded);
  }
};

/// The totals of a Fold's parts, as both a Source and a Fold. As a scan, it replaces each total by that of all the
/// parts before it.
template <class Fold>
struct parts_fold {
  using value = typename Fold::value;

  const Fold& fold;
  const fold_launch& launch;

  __device__ value& at(std::size_t row, std::size_t column) const {
    return static_cast<value*>(launch.totals_of_parts)[row * launch.matrix.columns + column];
  }
  __device__ value fetch(std::size_t row, std::size_t column, std::uint32_t) const { return at(row, column); }
  __device__ value element(const value& loaded) const { return loaded; }

  __device__ value identity() const { return fold.identity(); }
  __device__ value combine(const value& earlier, const value& later) const { return fold.combine(earlier, later); }
  __device__ value add(const value& total, const value& part, std::size_t) const { return fold.combine(total, part); }
  __device__ void close(std::size_t group, std::size_t column, const value& total) const {
    fold.close(group, column, total);
  }
  __device__ void carry(std::size_t column, const value& before, const value& after) const {
    fold.carry(column, before, after);
  }
  __device__ void store(std::size_t row, std::size_t column, const value& before, const value&) const {
    at(row, column) = before;
  }
};

template <class Source>
using fetched_t = decltype(declared<const Source&>().fetch(0, 0, 0));
template <class Source>
using element_t = decltype(declared<const Source&>().element(declared<fetched_t<Source>>()));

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
  /// An odd number, for a transposition.
  template <class T>
  static constexpr int fitting = (values_in<T, gpu_fold_tuning::tile_bytes, most> - 1) | 1U;
  static constexpr int per_thread = least_of(least_of(fitting<fetched_t<Source>>, fitting<element_t<Source>>),
                                             fitting<typename result_or_byte<Fold>::type>);
  static constexpr bool unrolled = sizeof(typename Fold::value) <= gpu_fold_tuning::most_unrolled_bytes;
  static constexpr int batch =
      unrolled ? values_in<fetched_t<Source>, gpu_fold_tuning::batch_bytes, gpu_fold_tuning::most_batch_values> : 1;
};

/// Calls `body(cell, group, part, column, rows of the group)` for the cells that fall to the calling thread's team,
/// which has `team_threads` threads. A cell has `width` columns, or what is left of them.
template <class Body>
__device__ void for_own_cells(const fold_launch& launch, unsigned team_threads, unsigned width, const Body& body) {
  const std::size_t rows = launch.matrix.rows();
  const std::size_t across = divide_up(launch.matrix.columns, width);
  const std::size_t end = least_of(launch.groups.end, launch.matrix.groups(rows)) * launch.parts * across;
  const unsigned teams = fold_threads / team_threads;
  for (std::size_t cell = launch.groups.begin * launch.parts * across + blockIdx.x * teams + threadIdx.x / team_threads;
       cell < end; cell += gridDim.x * teams) {
    const std::size_t row = cell / across;
    const std::size_t group = row / launch.parts;
    const std::size_t column = (cell - row * across) * width;
    body(row * launch.matrix.columns + column, group, row - group * launch.parts, column,
         launch.matrix.group(group, rows));
  }
}

/// Stores a cell's total or, if the launch has no room for totals, closes its group.
template <class Fold>
__device__ void end_cell([[maybe_unused]] const Fold& fold, const fold_launch& launch, std::size_t cell,
                         [[maybe_unused]] std::size_t group, [[maybe_unused]] std::size_t column,
                         const typename Fold::value& total) {
  if (launch.totals != nullptr) {
    static_cast<typename Fold::value*>(launch.totals)[cell] = total;
  } else if constexpr (requires { fold.close(group, column, total); }) {
    fold.close(group, column, total);
  }
}

/// One thread folds rows onto `total`, with a batch of loads in flight. Loads past the end repeat the last row, since
/// a branch around each would make it wait for the one before.
template <bool Stores, class Fold, class Source>
__device__ typename Fold::value fold_rows(const Fold& fold, const Source& source, typename Fold::value total,
                                          row_range rows, std::size_t column) {
  constexpr int batch = fold_sizes<Fold, Source>::batch;
  const auto advance = [&](std::size_t row, const typename Fold::value& next) {
    if constexpr (Stores && gives_results<Fold>) {
      fold.put(row, column, fold.finish(next));
    } else if constexpr (Stores) {
      fold.store(row, column, total, next);
    }
    total = next;
  };
  if constexpr (leaves_rows_out<Fold>) {
#pragma unroll 1
    for (; fold.given.absent != nullptr && rows.begin < rows.end; ++rows.begin) {
      const fetched_t<Source> loaded = source.fetch(rows.begin, column, 0);
      advance(rows.begin, fold.given.absent[rows.begin] != 0 ? with_absent(fold.reducer, total, 1)
                                                             : fold.add(total, source.element(loaded), rows.begin));
    }
  }
#pragma unroll 1
  for (std::size_t first = rows.begin; first < rows.end; first += batch) {
    const int valid = static_cast<int>(least_of<std::size_t>(rows.end - first, batch));
    uninitialized<fetched_t<Source>> loaded[batch];
#pragma unroll
    for (int k = 0; k < batch; ++k) loaded[k] = source.fetch(first + least_of(k, valid - 1), column, 0);
#pragma unroll
    for (int k = 0; k < batch; ++k) {
      if (k < valid) advance(first + k, fold.add(total, source.element(loaded[k].value), first + k));
    }
  }
  return total;
}

/// The same from the identity. A single column is loaded in words.
template <class Fold, class Source>
__device__ typename Fold::value total_of_rows(const Fold& fold, const Source& source, row_range rows,
                                              std::size_t column) {
  typename Fold::value total = fold.identity();
  if constexpr (fold_sizes<Fold, Source>::unrolled && leaves_rows_out<Fold> && packs_rows<Source>) {
    constexpr unsigned count = Source::pack_rows;
    using fetched = decltype(source.from.tree.template fetch<count>(source.from.chunk, 0));
    constexpr unsigned batch = values_in<fetched, gpu_fold_tuning::packs_bytes, gpu_fold_tuning::packs_values / count>;
#pragma unroll 1
    for (; count > 1 && source.columns == 1 && fold.given.absent == nullptr && rows.begin + batch * count <= rows.end;
         rows.begin += batch * count) {
      uninitialized<fetched> loaded[batch];
#pragma unroll
      for (unsigned k = 0; k < batch; ++k) {
        loaded[k] = source.from.tree.template fetch<count>(source.from.chunk, rows.begin + k * count);
      }
#pragma unroll
      for (unsigned k = 0; k < batch * count; ++k) {
        total = fold.add(total, source.from.tree.value(loaded[k / count].value, k % count), rows.begin + k);
      }
    }
  }
  return fold_rows<false>(fold, source, total, rows, column);
}

/// A warp's tile of one column. It is loaded coalesced, and each lane then holds consecutive rows.
template <class Fold, class Source>
class fold_tile {
 public:
  using sizes = fold_sizes<Fold, Source>;
  using transposer = warp_transposer<element_t<Source>, sizes::per_thread, fold_threads>;
  static constexpr int most_rows = sizes::per_thread * warp_threads;

  /// A tile that lies past the end of `rest` is empty, and loads the last row.
  __device__ fold_tile(const Source& source, row_range rest, std::size_t column, transposer& room)
      : first_(least_of(rest.begin, rest.end - 1)),
        rows_(rest.begin < rest.end ? static_cast<int>(least_of<std::size_t>(rest.end - rest.begin, most_rows)) : 0) {
    const unsigned last = rows_ != 0 ? rows_ - 1 : 0;
    uninitialized<fetched_t<Source>> loaded[sizes::per_thread];
#pragma unroll
    for (int k = 0; k < sizes::per_thread; ++k) {
      loaded[k] = source.fetch(first_, column, least_of(k * warp_threads + own_lane(), last));
    }
#pragma unroll
    for (int k = 0; k < sizes::per_thread; ++k) elements_[k] = source.element(loaded[k].value);
    room.template transpose<true>(elements_);
  }

  [[nodiscard]] __device__ int rows() const { return rows_; }

  /// Folds this lane's rows onto `total`, and calls `visit(k, row, before, after)` for each.
  template <class Visit>
  __device__ typename Fold::value fold_own(const Fold& fold, typename Fold::value total, const Visit& visit) const {
    const int own = static_cast<int>(own_lane()) * sizes::per_thread;
#pragma unroll(sizes::unrolled ? sizes::per_thread : 1)
    for (int k = 0; k < sizes::per_thread; ++k) {
      if (own + k >= rows_) continue;
      const typename Fold::value next = fold.add(total, elements_[k].value, first_ + own + k);
      visit(k, first_ + own + k, total, next);
      total = next;
    }
    return total;
  }
  /// The total of this lane's rows and those before them.
  [[nodiscard]] __device__ typename Fold::value total_so_far(const Fold& fold) const {
    return total_up_to_lane(fold, fold_own(fold, fold.identity(), [](int, std::size_t, const auto&, const auto&) {}));
  }

 private:
  uninitialized<element_t<Source>> elements_[sizes::per_thread];
  std::size_t first_;
  int rows_;
};

/// Shared memory for a value from each of a block's warps.
template <class T>
struct warp_totals {
  alignas(T) std::byte room[fold_warps * sizeof(T)];

  __device__ T& operator[](unsigned warp) { return reinterpret_cast<T*>(room)[warp]; }
};

/// A block stores the total of each of its cells. Each warp has a stretch of the rows.
template <class Fold, class Source>
__global__ void __launch_bounds__(fold_threads)
    reduce_tiles_kernel(const __grid_constant__ Fold fold, const __grid_constant__ fold_launch launch,
                        const __grid_constant__ Source source) {
  using value = typename Fold::value;
  using tile = fold_tile<Fold, Source>;
  __shared__ typename tile::transposer loading;
  __shared__ warp_totals<value> totals;
  for_own_cells(launch, fold_threads, 1,
                [&](std::size_t cell, std::size_t, std::size_t part, std::size_t column, row_range group) {
                  value total = fold.identity();
                  for (row_range rest = group.share(part, launch.parts, fold_warps * tile::most_rows)
                                            .share(own_warp(), fold_warps, tile::most_rows);
                       rest.begin < rest.end; rest.begin += tile::most_rows) {
                    total = fold.combine(total, tile(source, rest, column, loading).total_so_far(fold));
                  }
                  if (own_lane() == warp_threads - 1) totals[own_warp()] = total;
                  __syncthreads();
                  if (threadIdx.x == warp_threads - 1) {
#pragma unroll 1
                    for (unsigned warp = 1; warp < fold_warps; ++warp) total = fold.combine(total, totals[warp]);
                    static_cast<value*>(launch.totals)[cell] = total;
                  }
                  __syncthreads();
                });
}

/// A team of lanes ends each of its cells.
template <class Fold, class Source>
__device__ void reduce_own_rows(const Fold& fold, const fold_launch& launch, const Source& source) {
  const unsigned lanes = launch.lanes;
  const unsigned lane = threadIdx.x & (lanes - 1);
  // Parts keep the bounds that a scan's kernel gives them.
  const std::size_t granule = launch.matrix.columns == 1 && launch.parts == 1 ? gpu_fold_tuning::lane_granule : 1;
  for_own_cells(launch, lanes, 1,
                [&](std::size_t cell, std::size_t group, std::size_t part, std::size_t column, row_range rows) {
                  const row_range own = rows.share(part * lanes + lane, launch.parts * lanes, granule);
                  const auto total = total_up_to_lane(fold, total_of_rows(fold, source, own, column), lanes);
                  if (lane == lanes - 1) end_cell(fold, launch, cell, group, column, total);
                });
}

template <class Fold, class Source>
__global__ void __launch_bounds__(fold_threads)
    reduce_rows_kernel(const __grid_constant__ Fold fold, const __grid_constant__ fold_launch launch,
                       const __grid_constant__ Source source) {
  reduce_own_rows(fold, launch, source);
}

template <class Fold>
__global__ void __launch_bounds__(fold_threads)
    reduce_totals_kernel(const __grid_constant__ Fold fold, const __grid_constant__ fold_launch launch) {
  const parts_fold<Fold> parts{fold, launch};
  reduce_own_rows(parts, launch, parts);
}

/// For rows that are items, or an expression without tables. A lane takes `Count` neighbouring columns, whose tables it
/// loads once, and each warp has a stretch of the rows.
template <class Fold, class Evaluator, unsigned Count>
__global__ void __launch_bounds__(fold_threads, 8)
    reduce_packed_kernel(const __grid_constant__ Fold fold, const __grid_constant__ fold_launch launch,
                         const __grid_constant__ chunk_source<Evaluator> source) {
  using value = typename Fold::value;
  using fetched = typename Evaluator::template fetched<Count>;
  constexpr unsigned batch =
      least_of(gpu_fold_tuning::packed_batch_values / Count, 8U / least_of(Evaluator::facts.operands / 4 + 1, 4U));
  __shared__ warp_totals<pack<value, Count * warp_threads>> all;
  const reader<Evaluator>& from = source.from;
  for_own_cells(
      launch, fold_threads, Count * warp_threads,
      [&](std::size_t cell, std::size_t group, std::size_t part, std::size_t first_column, row_range rows) {
        const std::size_t column = first_column + own_lane() * Count;
        const row_range own = rows.share(part, launch.parts).share(own_warp(), fold_warps);
        pack<value, Count> totals;
#pragma unroll
        for (unsigned each = 0; each < Count; ++each) totals[each] = fold.identity();
        if (column < source.columns && own.begin < own.end) {
          const fetched tables = from.tree.template fetch<Count>(from.chunk, own.begin * source.columns + column);
          const auto add = [&](const fetched& loaded, std::size_t row) {
#pragma unroll
            for (unsigned each = 0; each < Count; ++each) {
              totals[each] = fold.add(totals[each], from.tree.value(loaded, each), row);
            }
          };
          const bool aligned = has_aligned_signals<Count>(from.tree, own.begin * source.columns + column);
          std::size_t row = own.begin;
#pragma unroll 1
          for (; aligned && row + batch <= own.end; row += batch) {
            uninitialized<fetched> loaded[batch];
#pragma unroll
            for (unsigned k = 0; k < batch; ++k) {
              loaded[k] = fetch_beside<Count, true>(from.tree, from.chunk, (row + k) * source.columns + column, tables);
            }
#pragma unroll
            for (unsigned k = 0; k < batch; ++k) add(loaded[k].value, row + k);
          }
#pragma unroll 1
          for (; row < own.end; ++row) {
            add(fetch_beside<Count, false>(from.tree, from.chunk, row * source.columns + column, tables), row);
          }
        }
        totals.store(all[own_warp()].values + own_lane() * Count);
        __syncthreads();
#pragma unroll 1
        for (unsigned at = threadIdx.x; at < Count * warp_threads && first_column + at < source.columns;
             at += fold_threads) {
          value total = all[0][at];
          for (unsigned warp = 1; warp < fold_warps; ++warp) total = fold.combine(total, all[warp][at]);
          end_cell(fold, launch, cell + at, group, first_column + at, total);
        }
        __syncthreads();
      });
}

/// A block scans each of its cells, starting from the cell's seed.
template <class Fold, class Source>
__global__ void __launch_bounds__(fold_threads)
    scan_tiles_kernel(const __grid_constant__ Fold fold, const __grid_constant__ fold_launch launch,
                      const __grid_constant__ Source source) {
  using value = typename Fold::value;
  using tile = fold_tile<Fold, Source>;
  using result = typename result_or_byte<Fold>::type;
  constexpr int per_thread = tile::sizes::per_thread;
  __shared__ typename tile::transposer loading;
  __shared__ warp_transposer<result, gives_results<Fold> ? per_thread : 1, fold_threads> storing;
  __shared__ warp_totals<value> totals;
  for_own_cells(launch, fold_threads, 1,
                [&](std::size_t cell, std::size_t, std::size_t part, std::size_t column, row_range group) {
                  value running = static_cast<const value*>(launch.totals)[cell];
                  for (row_range rest = group.share(part, launch.parts, fold_warps * tile::most_rows);
                       rest.begin < rest.end; rest.begin += fold_warps * tile::most_rows) {
                    const std::size_t first = rest.begin + own_warp() * tile::most_rows;
                    const tile loaded(source, {first, rest.end}, column, loading);
                    const value so_far = loaded.total_so_far(fold);
                    if (own_lane() == warp_threads - 1) totals[own_warp()] = so_far;
                    __syncthreads();
                    value seed = running;
#pragma unroll(tile::sizes::unrolled ? fold_warps : 1)
                    for (unsigned warp = 0; warp < fold_warps; ++warp) {
                      if (warp == own_warp()) seed = running;
                      running = fold.combine(running, totals[warp]);
                    }
                    __syncthreads();
                    [[maybe_unused]] uninitialized<result> results[per_thread];
                    loaded.fold_own(fold, total_before_lane(fold, seed, so_far),
                                    [&](int k, std::size_t row, const value& from, const value& to) {
                                      if constexpr (gives_results<Fold>) {
                                        results[k] = fold.finish(to);
                                      } else {
                                        fold.store(row, column, from, to);
                                      }
                                    });
                    if constexpr (gives_results<Fold>) {
                      storing.template transpose<false>(results);
#pragma unroll
                      for (int k = 0; k < per_thread; ++k) {
                        const int row = k * warp_threads + own_lane();
                        if (row < loaded.rows()) fold.put(first + row, column, results[k].value);
                      }
                    }
                  }
                });
}

/// A thread or a warp scans each of its cells, starting from the cell's seed, or from the identity without seeds.
template <class Fold, class Source>
__device__ void scan_own_rows(const Fold& fold, const fold_launch& launch, const Source& source) {
  using value = typename Fold::value;
  auto* const seeds = static_cast<value*>(launch.totals);
  const unsigned lanes = launch.lanes;
  const unsigned lane = threadIdx.x & (lanes - 1);
  for_own_cells(launch, lanes, 1,
                [&](std::size_t cell, std::size_t, std::size_t part, std::size_t column, row_range rows) {
                  const row_range own = rows.share(part * lanes + lane, launch.parts * lanes);
                  const value seed = seeds != nullptr ? seeds[cell] : fold.identity();
                  value total = seed;
                  if (lanes != 1) {
                    const value of_lane = fold_rows<false>(fold, source, fold.identity(), own, column);
                    total = total_before_lane(fold, seed, total_up_to_lane(fold, of_lane));
                    __syncwarp();  // Every lane has read the seed.
                  }
                  total = fold_rows<true>(fold, source, total, own, column);
                  if (!launch.carries || lane != lanes - 1) return;
                  fold.carry(column, seed, total);
                  if (seeds != nullptr) seeds[cell] = total;
                });
}

template <class Fold, class Source>
__global__ void __launch_bounds__(fold_threads)
    scan_rows_kernel(const __grid_constant__ Fold fold, const __grid_constant__ fold_launch launch,
                     const __grid_constant__ Source source) {
  scan_own_rows(fold, launch, source);
}

template <class Fold>
__global__ void __launch_bounds__(fold_threads)
    scan_totals_kernel(const __grid_constant__ Fold fold, const __grid_constant__ fold_launch launch) {
  const parts_fold<Fold> parts{fold, launch};
  scan_own_rows(parts, launch, parts);
}

template <class Fold>
__global__ void __launch_bounds__(fold_threads) visit_cells_kernel(const __grid_constant__ Fold fold) {
  fold.for_cells(blockIdx.x * fold_threads + threadIdx.x, gridDim.x * fold_threads);
}

template <class Fold, class Source>
struct fold_kernels {
  template <unsigned Which>
  static constexpr auto at() {
    if constexpr (Which == reduce_tiles) return &reduce_tiles_kernel<Fold, Source>;
    if constexpr (Which == reduce_rows) return &reduce_rows_kernel<Fold, Source>;
    if constexpr (Which == reduce_totals) return &reduce_totals_kernel<Fold>;
    if constexpr (Which == scan_tiles) return &scan_tiles_kernel<Fold, Source>;
    if constexpr (Which == scan_rows) return &scan_rows_kernel<Fold, Source>;
    if constexpr (Which == scan_totals) return &scan_totals_kernel<Fold>;
    if constexpr (Which == visit_cells) return &visit_cells_kernel<Fold>;
    if constexpr (Which == reduce_packed) {
      using evaluator = decltype(Source::from.tree);
      constexpr unsigned count =
          gpu_fold_tuning::columns_per_thread(evaluator::facts.widest, sizeof(typename Fold::value));
      if constexpr (count > 1) {
        return &reduce_packed_kernel<Fold, evaluator, count>;
      } else {
        return nullptr;
      }
    }
  }
};

}  // namespace sluice::detail
