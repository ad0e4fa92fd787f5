#pragma once

// Phase 0 of a search marks the values that give records, phase 1 gives each warp its place in the output, and phase 2
// visits only what was marked.

#include "sluice/kernels/fold_cut.hpp"
#include "sluice/kernels/searches.hpp"
#include "sluice/kernels/warp.cuh"

namespace sluice::detail {

inline constexpr unsigned search_threads = gpu_fold_tuning::threads;
inline constexpr unsigned search_block_warps = search_threads / warp_threads;

/// The stretch of a chunk that falls to the calling warp.
struct warp_stretch {
  unsigned warp = blockIdx.x * search_block_warps + own_warp();
  unsigned lane = own_lane();
  row_range values;

  __device__ explicit warp_stretch(std::size_t size)
      : values(row_range{0, size}.share(warp, gridDim.x * search_block_warps, warp_threads)) {}
};

/// Loads a value early, unless the search wants it where it lies.
template <class Search, class Evaluator>
struct searched_value {
  static constexpr bool in_place = Search::looks_around && reader<Evaluator>::stored;
  using fetched = typename reader<Evaluator>::fetched_one;
  static constexpr int batch = Search::looks_around ? 2 : values_in<fetched, 64, gpu_fold_tuning::search_batch>;

  uninitialized<fetched> early;

  __device__ void fetch(const reader<Evaluator>& from, std::size_t index) {
    if constexpr (!in_place) early = from.fetch_one(index);
  }
  __device__ decltype(auto) get(const reader<Evaluator>& from, std::size_t index) const {
    if constexpr (in_place) {
      return from.data()[index];
    } else {
      return from.value_of(early.value);
    }
  }
};

template <class Search, class Evaluator>
__global__ void __launch_bounds__(search_threads)
    mark_kernel(const __grid_constant__ Search search, const __grid_constant__ reader<Evaluator> from,
                search_scratch scratch) {
  using value = searched_value<Search, Evaluator>;
  const warp_stretch own(from.size());
  std::uint64_t records = 0;
  for (std::size_t first = own.values.begin; first < own.values.end; first += value::batch * warp_threads) {
    value values[value::batch];
#pragma unroll
    for (int k = 0; k < value::batch; ++k) {
      values[k].fetch(from, least_of(first + k * warp_threads + own.lane, own.values.end - 1));
    }
    // A bit for each of this lane's values that counts.
    const std::size_t left = least_of<std::size_t>(own.values.end - first, value::batch * warp_threads);
    unsigned counting = (1U << (static_cast<unsigned>(left) + warp_threads - 1 - own.lane) / warp_threads) - 1;
#pragma unroll 1
    for (int k = 0; scratch.absent != nullptr && counting >> k != 0; ++k) {
      counting ^= scratch.absent[from.chunk.width.quotient(first + k * warp_threads + own.lane)] << k;
    }
    std::uint32_t own_marks = 0;
#pragma unroll
    for (int k = 0; k < value::batch; ++k) {
      const std::size_t index = first + k * warp_threads + own.lane;
      const unsigned count = (counting >> k & 1U) != 0 ? search.count(values[k].get(from, index), index) : 0;
      const std::uint32_t marks = __ballot_sync(whole_warp, count != 0);
      if (own.lane == k) own_marks = marks;
      records += count;
    }
    if (own.lane < value::batch && first + own.lane * warp_threads < own.values.end) {
      scratch.marks[first / warp_threads + own.lane] = own_marks;
    }
  }
  records = total_up_to_lane(addition(), records);
  if (own.lane == warp_threads - 1) scratch.counts[own.warp] = records;
}

template <class Search, class Evaluator>
__global__ void __launch_bounds__(search_threads)
    write_kernel(const __grid_constant__ Search search, const __grid_constant__ reader<Evaluator> from,
                 search_scratch scratch) {
  using value = searched_value<Search, Evaluator>;
  const warp_stretch own(from.size());
  std::uint64_t place = scratch.counts[own.warp];
  const std::uint64_t end = scratch.counts[own.warp + 1];
  for (std::size_t first = own.values.begin; first < own.values.end && place < end;
       first += value::batch * warp_threads) {
    std::uint32_t marks[value::batch];
    value values[value::batch];
#pragma unroll
    for (int k = 0; k < value::batch; ++k) {
      marks[k] = first + k * warp_threads < own.values.end ? scratch.marks[first / warp_threads + k] : 0;
    }
#pragma unroll
    for (int k = 0; k < value::batch; ++k) {
      if ((marks[k] >> own.lane & 1U) != 0) values[k].fetch(from, first + k * warp_threads + own.lane);
    }
#pragma unroll
    for (int k = 0; k < value::batch; ++k) {
      if (marks[k] == 0) continue;
      const std::size_t index = first + k * warp_threads + own.lane;
      const bool marked = (marks[k] >> own.lane & 1U) != 0;
      std::uint64_t before = __popc(marks[k] & ((1U << own.lane) - 1));
      std::uint64_t all = __popc(marks[k]);
      if (Search::looks_around && search.given.most > 1) {
        const std::uint64_t count = marked ? search.count(values[k].get(from, index), index) : 0;
        const std::uint64_t so_far = total_up_to_lane(addition(), count);
        before = so_far - count;
        all = from_lane(so_far, warp_threads - 1);
      }
      if (marked) search.write(values[k].get(from, index), index, place + before);
      place += all;
    }
  }
}

template <class Search, class Evaluator>
struct search_kernels {
  template <unsigned Which>
  static constexpr auto at() {
    return Which == mark_values ? &mark_kernel<Search, Evaluator> : &write_kernel<Search, Evaluator>;
  }
};

}  // namespace sluice::detail
