#pragma once

// The code behind `filter`, `find` and `emit`. A Search says, for a value and its index in the chunk,
//
//   unsigned count(value, index)          how many records it gives, up to `most`
//   unsigned write(value, index, to)      the same, and writes them
//
// If it `looks_around`, a value of a stored signal is given where it lies, between its history and its look-ahead.
// Otherwise `write` is only called for values that give a record.
//
// On a GPU phase 0 marks the values that give records, phase 1 gives each warp its place in the output, and phase 2
// visits only what was marked. The CPU writes in phase 0. The state is the number of records so far.

#include <bit>

#include "sluice/detail/fold_cpu.hpp"

#ifdef __CUDACC__
#include <cub/block/block_scan.cuh>
#include <cuda/std/utility>

#include "sluice/detail/warp.cuh"
#endif

namespace sluice::detail {

/// A byte for each value of a block, which vector code can set and a loop can skip eight at a time.
template <std::size_t Size>
class block_flags {
 public:
  template <class Test>
  block_flags(std::size_t count, const Test& test) : count_(count) {
    for (std::size_t at = 0; at < count; ++at) flags_[at] = test(at) ? 1 : 0;
    std::memset(flags_ + count, 0, sizeof(std::uint64_t));
  }

  /// The first index from `at` on whose flag is `set`, or the block's size.
  [[nodiscard]] std::size_t next(std::size_t at, bool set) const {
    static_assert(std::endian::native == std::endian::little);
    for (; at < count_; at += sizeof(std::uint64_t)) {
      const std::uint64_t found = set ? word(at) : word(at) ^ 0x0101'0101'0101'0101U;
      if (found != 0) return at + static_cast<std::size_t>(std::countr_zero(found)) / 8;
    }
    return count_;
  }

  /// Lists the indices of the flags that are set, with no branch for each. `to` has room for `Size + 8`.
  std::size_t list(std::uint16_t* to) const {
    std::size_t listed = 0;
    for (std::size_t first = 0; first < count_; first += sizeof(std::uint64_t)) {
      if (word(first) == 0) continue;
      for (std::size_t at = first; at < first + sizeof(std::uint64_t); listed += flags_[at++]) {
        to[listed] = static_cast<std::uint16_t>(at);
      }
    }
    return listed;
  }

 private:
  [[nodiscard]] std::uint64_t word(std::size_t at) const {
    std::uint64_t eight = 0;
    std::memcpy(&eight, flags_ + at, sizeof eight);
    return eight;
  }

  std::size_t count_;
  std::uint8_t flags_[Size + sizeof(std::uint64_t)];
};

/// Returns the number of records.
template <class Search, class T, class Record>
std::uint64_t search_on_cpu(const Search& given, value_blocks<T>& from, std::size_t size, Record* out) {
  constexpr std::size_t block = value_blocks<T>::size;
  Record* end = out;
  vectorised([&] {
    const Search search = given;  // A copy, so that the compiler knows that no store changes it.
    Record* to = out;
    for (std::size_t first = 0; first < size && !from.stopped(); first += block) {
      const std::size_t count = std::min(block, size - first);
      const T* const values = from.read(first, count);
      if constexpr (Search::looks_around) {
        for (std::size_t at = 0; at < count; ++at) to += search.write(values[at], first + at, to);
      } else {
        const block_flags<block> kept(count, [&](std::size_t at) { return search.count(values[at], first + at) != 0; });
        std::uint16_t indices[block + 8];
        for (const std::size_t at : std::span(indices, kept.list(indices))) {
          to += search.write(values[at], first + at, to);
        }
      }
    }
    end = to;
  });
  return static_cast<std::uint64_t>(end - out);
}

/// The CPU's phase 1, for a stage that has left its number of records in scratch memory.
inline void count_records(const call& arguments) {
  auto& so_far = *static_cast<std::uint64_t*>(arguments.state);
  *arguments.records = {so_far, *static_cast<const std::uint64_t*>(arguments.scratch)};
  so_far += arguments.records->count;
}

/// A GPU's scratch memory: each warp's count, which becomes its place, and a bit for each value.
struct search_scratch {
  static constexpr std::size_t counts_bytes = (gpu_fold_tuning::most_search_warps + 1) * sizeof(std::uint64_t);

  std::uint64_t* counts;
  std::uint32_t* marks;

  explicit search_scratch(void* memory)
      : counts(static_cast<std::uint64_t*>(memory)),
        marks(reinterpret_cast<std::uint32_t*>(static_cast<std::byte*>(memory) + counts_bytes)) {}
  static std::size_t bytes(std::size_t values) { return counts_bytes + divide_up(values, 32) * sizeof(std::uint32_t); }
};

inline namespace SLUICE_COMPILER {
#ifdef __CUDACC__

inline constexpr unsigned search_threads = gpu_fold_tuning::threads;
inline constexpr unsigned search_block_warps = search_threads / warp_threads;

/// The stretch of a chunk that falls to the calling warp.
struct warp_stretch {
  unsigned warp = blockIdx.x * search_block_warps + threadIdx.x / warp_threads;
  unsigned lane = threadIdx.x % warp_threads;
  row_range values;

  __device__ explicit warp_stretch(std::size_t size)
      : values(row_range{0, size}.share(warp, gridDim.x * search_block_warps, warp_threads)) {}
};

/// Loads a value early, unless the search wants it where it lies.
template <class Search, class Evaluator>
struct searched_value {
  static constexpr bool in_place = Search::looks_around && reader<Evaluator>::stored;
  using fetched = decltype(fetch_one(::cuda::std::declval<reader<Evaluator>>(), 0));
  static constexpr int batch = Search::looks_around ? 2 : values_in<fetched, 64, gpu_fold_tuning::search_batch>;

  uninitialized<fetched> early;

  __device__ void fetch(const reader<Evaluator>& from, std::size_t index) {
    if constexpr (!in_place) early = fetch_one(from, index);
  }
  __device__ decltype(auto) get(const reader<Evaluator>& from, std::size_t index) const {
    if constexpr (in_place) {
      return from.data()[index];
    } else {
      return value_of_one(from, early.value);
    }
  }
};

template <class Search, class Evaluator>
__global__ void __launch_bounds__(search_threads)
    mark_kernel(const __grid_constant__ Search search, const __grid_constant__ reader<Evaluator> from,
                search_scratch scratch) {
  using value = searched_value<Search, Evaluator>;
  __shared__ cub::WarpScan<std::uint64_t>::TempStorage adding[search_block_warps];
  const warp_stretch own(from.size());
  std::uint64_t records = 0;
  for (std::size_t first = own.values.begin; first < own.values.end; first += value::batch * warp_threads) {
    value values[value::batch];
#pragma unroll
    for (int k = 0; k < value::batch; ++k) {
      values[k].fetch(from, least_of(first + k * warp_threads + own.lane, own.values.end - 1));
    }
    std::uint32_t own_marks = 0;
#pragma unroll
    for (int k = 0; k < value::batch; ++k) {
      const std::size_t index = first + k * warp_threads + own.lane;
      const unsigned count = index < own.values.end ? search.count(values[k].get(from, index), index) : 0;
      const std::uint32_t marks = __ballot_sync(whole_warp, count != 0);
      if (own.lane == k) own_marks = marks;
      records += count;
    }
    if (own.lane < value::batch && first + own.lane * warp_threads < own.values.end) {
      scratch.marks[first / warp_threads + own.lane] = own_marks;
    }
  }
  cub::WarpScan<std::uint64_t>(adding[threadIdx.x / warp_threads]).InclusiveSum(records, records);
  if (own.lane == warp_threads - 1) scratch.counts[own.warp] = records;
}

/// One block turns the warps' counts into their places, with the total after the last.
template <unsigned Threads>
__global__ void __launch_bounds__(Threads)
    place_kernel(std::uint64_t* counts, unsigned warps, std::uint64_t* so_far, extent* records) {
  constexpr unsigned per_thread = gpu_fold_tuning::most_search_warps / Threads;
  using block_scan = cub::BlockScan<std::uint64_t, Threads, cub::BLOCK_SCAN_WARP_SCANS>;
  __shared__ typename block_scan::TempStorage adding;
  const unsigned first = threadIdx.x * per_thread;
  std::uint64_t own[per_thread];
  for (unsigned k = 0; k < per_thread; ++k) own[k] = first + k < warps ? counts[first + k] : 0;
  std::uint64_t total = 0;
  block_scan(adding).ExclusiveSum(own, own, total);
  for (unsigned k = 0; k < per_thread; ++k) {
    if (first + k < warps) counts[first + k] = own[k];
  }
  if (threadIdx.x != 0) return;
  counts[warps] = total;
  *records = {*so_far, total};
  *so_far += total;
}

template <class Search, class Evaluator, class Record>
__global__ void __launch_bounds__(search_threads)
    write_kernel(const __grid_constant__ Search search, const __grid_constant__ reader<Evaluator> from,
                 search_scratch scratch, Record* out) {
  using value = searched_value<Search, Evaluator>;
  __shared__ cub::WarpScan<std::uint64_t>::TempStorage adding[search_block_warps];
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
      if (search.most > 1) {
        const std::uint64_t count = marked ? search.count(values[k].get(from, index), index) : 0;
        cub::WarpScan<std::uint64_t>(adding[threadIdx.x / warp_threads]).ExclusiveSum(count, before, all);
      }
      if (marked) search.write(values[k].get(from, index), index, out + place + before);
      place += all;
    }
  }
}

template <class Search, class Evaluator, class Record>
void search_on_gpu(const Search& search, const reader<Evaluator>& from, Record* out, const call& arguments) {
  constexpr unsigned place_threads = 1024;
  constexpr std::size_t block_values = search_threads * gpu_fold_tuning::search_batch;
  const unsigned blocks = std::min<unsigned>(blocks_for(arguments.in.known.count * from.width(), block_values),
                                             gpu_fold_tuning::most_search_warps / search_block_warps);
  const search_scratch scratch(arguments.scratch);
  if (arguments.phase == 0) {
    mark_kernel<<<blocks, search_threads, 0, arguments.stream>>>(search, from, scratch);
  } else if (arguments.phase == 1) {
    place_kernel<place_threads><<<1, place_threads, 0, arguments.stream>>>(
        scratch.counts, blocks * search_block_warps, static_cast<std::uint64_t*>(arguments.state), arguments.records);
  } else {
    write_kernel<<<blocks, search_threads, 0, arguments.stream>>>(search, from, scratch, out);
  }
}
#endif

/// Completes a stage whose Search is `make(chunk, call)`.
template <class Record, class Evaluator, class Make>
signal<Record> connect_search(stage made, const fused_input<Evaluator>& input, unsigned most, const Make& make) {
  const std::size_t width = input.shape.width();
  made.outputs = {port_for<Record>({})};
  made.yield = yield::records;
  made.most_records = {width * most};
  made.phases = 3;
  made.state_phase = 1;
  made.state.resize(sizeof(std::uint64_t));
  made.split = splits::by_counting{};
  made.scratch_bytes = [width](std::size_t items, bool on_gpu) {
    return on_gpu ? search_scratch::bytes(items * width) : sizeof(std::uint64_t);
  };
  made.launches.takes_records = true;
  std::vector<operand> operands;
  const auto bind = input.add_to(made, operands);
  made.cpu = [=](const call& arguments) {
    if (arguments.phase == 1) count_records(arguments);
    if (arguments.phase != 0) return;
    const reader<Evaluator> from = bind(arguments);
    value_blocks<typename Evaluator::value_type> values(from, arguments);
    *static_cast<std::uint64_t*>(arguments.scratch) =
        search_on_cpu(make(from.chunk, arguments), values, from.size(), static_cast<Record*>(arguments.buffers.back()));
  };
#ifdef __CUDACC__
  made.cuda = [=](const call& arguments) {
    const reader<Evaluator> from = bind(arguments);
    search_on_gpu(make(from.chunk, arguments), from, static_cast<Record*>(arguments.buffers.back()), arguments);
  };
#endif
  return signal<Record>(connect(std::move(made), std::move(operands)));
}

}  // namespace SLUICE_COMPILER
}  // namespace sluice::detail
