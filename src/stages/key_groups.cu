// CUB's device-wide sort needs the number of items on the host, and after a search or a split only the device knows it.
// So each pass of this radix sort is two kernels on CUB's block-wide ranking, in which a block has a stretch of items.
#include "stages/key_groups.hpp"

#include <algorithm>
#include <bit>

#include "sluice/error.hpp"
#include "sluice/kernels/fold_cut.hpp"

#ifdef __CUDACC__
#include <cub/block/block_radix_rank.cuh>

#include "sluice/kernels/warp.cuh"
#endif

namespace sluice::detail {
namespace {

using gpu_fold_tuning::digit_bits;
using gpu_fold_tuning::most_sort_blocks;

constexpr unsigned digits = 1U << digit_bits;
constexpr std::size_t numbering_bytes = 256;
constexpr std::size_t counters_size = most_sort_blocks * digits;
constexpr std::size_t most_items = std::size_t{1} << 30U;

static_assert(sizeof(group_numbering) <= numbering_bytes);

/// The length of each array in scratch memory.
SLUICE_FN std::size_t array_size(std::size_t items) { return divide_up(items, 64) * 64; }

unsigned sort_passes(const keyed_chunk& chunk) {
  const std::size_t labels = chunk.table.is_direct() ? chunk.table.capacity() : chunk.items.known.count;
  return static_cast<unsigned>(divide_up(std::bit_width(std::max<std::size_t>(labels, 2) - 1), digit_bits));
}

}  // namespace

key_groups key_groups_in(void* scratch, const keyed_chunk& chunk) {
  const std::size_t size = array_size(chunk.items.known.count);
  std::uint32_t* const counters = static_cast<std::uint32_t*>(scratch) + numbering_bytes / sizeof(std::uint32_t);
  std::uint32_t* const buffers = counters + counters_size + size;
  const std::uint32_t* const labels = buffers + sort_passes(chunk) % 2 * 2 * size;
  return {chunk,        static_cast<group_numbering*>(scratch), counters, counters + counters_size, buffers, labels,
          labels + size};
}

std::size_t key_groups_bytes(std::size_t items) {
  if (items > most_items) {
    throw usage_error("a keyed stage takes at most 2^30 items a chunk on a GPU, not " + std::to_string(items));
  }
  return numbering_bytes + (counters_size + 5 * array_size(items)) * sizeof(std::uint32_t);
}

#ifdef __CUDACC__
namespace {

/// One for each digit.
constexpr unsigned threads = digits;
constexpr int per_thread = gpu_fold_tuning::sort_tile_values;
constexpr unsigned tile = threads * per_thread;

constexpr std::uint32_t none = key_table::no_entry;
/// In `numbers`, for the first item of a group that has no number yet. Other items have `none`.
constexpr std::uint32_t unnumbered = none - 1;

unsigned blocks_of(const keyed_chunk& chunk) {
  return static_cast<unsigned>(std::clamp<std::size_t>(divide_up(chunk.items.known.count, tile), 1, most_sort_blocks));
}

__device__ row_range block_stretch(const keyed_chunk& chunk) {
  return row_range{0, chunk.items.get().count}.share(blockIdx.x, gridDim.x, threads);
}

/// A hash table of the chunk's groups, with two slots an item, in the buffers that the sort's first pass writes.
/// A slot holds the first item of a group.
struct chunk_index {
  std::uint32_t* slots;
  std::uint32_t size;

  __device__ explicit chunk_index(const key_groups& groups)
      : slots(groups.buffers + 2 * array_size(groups.chunk.items.known.count)),
        size(static_cast<std::uint32_t>(2 * groups.chunk.items.get().count)) {}

  /// Returns the slot of an item's group. Most items of a frequent key only read it.
  __device__ std::uint32_t enter(const keyed_chunk& chunk, std::uint32_t item, std::int64_t period_start) const {
    const std::uint64_t key = chunk.keys[item];
    std::uint32_t slot = __umulhi(static_cast<std::uint32_t>(mixed_bits(key + mixed_bits(period_start))), size);
    for (;; slot = slot + 1 == size ? 0 : slot + 1) {
      std::uint32_t held = *static_cast<volatile std::uint32_t*>(slots + slot);
      if (held == none) held = atomicCAS(slots + slot, none, item);
      if (held == none) return slot;
      if (chunk.keys[held] != key) continue;
      if (chunk.table.has_periods() && !chunk.table.in_period(chunk.times[held], period_start)) continue;
      if (item < held) atomicMin(slots + slot, item);
      return slot;
    }
  }
};

__global__ void __launch_bounds__(threads) clear_index_kernel(const __grid_constant__ key_groups groups) {
  const chunk_index index(groups);
  for (std::size_t slot = blockIdx.x * threads + threadIdx.x; slot < index.size; slot += gridDim.x * threads) {
    index.slots[slot] = none;
  }
}

/// Leaves each item's slot in `numbers`. Of a warp's items of one group, only the first goes to the index.
__global__ void __launch_bounds__(threads) find_groups_kernel(const __grid_constant__ key_groups groups) {
  const keyed_chunk& chunk = groups.chunk;
  const chunk_index index(groups);
  const auto count = static_cast<std::uint32_t>(chunk.items.get().count);
  const unsigned lane = threadIdx.x % warp_threads;
  for (std::uint32_t item = blockIdx.x * threads + threadIdx.x; item - lane < count; item += gridDim.x * threads) {
    const unsigned busy = __ballot_sync(whole_warp, item < count);
    if (item >= count) continue;
    unsigned peers = __match_any_sync(busy, static_cast<unsigned long long>(chunk.keys[item]));
    std::int64_t period_start = 0;
    if (chunk.table.has_periods()) {
      if (!chunk.table.has_start(chunk.times[item])) {
        chunk.raise(item, start_does_not_fit);
      } else if (item != 0 && chunk.times[item] < chunk.times[item - 1]) {
        chunk.raise(item, time_falls);
      }
      period_start = chunk.table.start_of_period(chunk.times[item]);
      peers &= __match_any_sync(busy, static_cast<long long>(period_start));
    }
    const unsigned leader = __ffs(peers) - 1;
    const std::uint32_t slot = lane == leader ? index.enter(chunk, item, period_start) : 0;
    groups.numbers[item] = __shfl_sync(busy, slot, leader);
  }
}

__device__ std::uint32_t label_of(const key_groups& groups, std::size_t item) {
  const keyed_chunk& chunk = groups.chunk;
  const bool refused = chunk.table.refuses(chunk.keys[item]);
  if (refused) chunk.raise(item, key_does_not_fit);
  if (chunk.table.is_direct()) return refused ? 0 : static_cast<std::uint32_t>(chunk.keys[item]);
  const std::uint32_t first = chunk_index(groups).slots[groups.numbers[item]];
  groups.numbers[item] = first == item ? unnumbered : none;
  return first;
}

/// One pass of the sort. The first has no order to read, and makes the labels.
struct sort_pass {
  std::uint32_t* labels;
  const std::uint32_t* order;
  std::uint32_t* to_labels;
  std::uint32_t* to_order;
  unsigned shift;

  __device__ std::uint32_t Digit(std::uint32_t label) const { return label >> shift & (digits - 1); }  // CUB's name.
};

__global__ void __launch_bounds__(threads)
    count_digits_kernel(const __grid_constant__ key_groups groups, const sort_pass pass) {
  __shared__ std::uint32_t counts[digits];
  counts[threadIdx.x] = 0;
  __syncthreads();
  const row_range own = block_stretch(groups.chunk);
  for (std::size_t item = own.begin + threadIdx.x; item < own.end; item += threads) {
    const std::uint32_t label = pass.order == nullptr ? label_of(groups, item) : pass.labels[item];
    if (pass.order == nullptr) pass.labels[item] = label;
    atomicAdd(counts + pass.Digit(label), 1U);
  }
  __syncthreads();
  groups.counters[blockIdx.x * digits + threadIdx.x] = counts[threadIdx.x];
}

__global__ void __launch_bounds__(threads)
    scatter_kernel(const __grid_constant__ key_groups groups, const sort_pass pass) {
  using block_scan = cub::BlockScan<std::uint32_t, threads, cub::BLOCK_SCAN_WARP_SCANS>;
  using block_rank = cub::BlockRadixRankMatch<threads, digit_bits, false>;
  __shared__ block_scan::TempStorage scanning;
  __shared__ block_rank::TempStorage ranking;
  __shared__ std::uint32_t tile_starts[digits + 1];  // Of each digit among the tile's ranks.
  __shared__ std::uint32_t places[digits];           // Of each digit's next item in the output.
  const row_range own = block_stretch(groups.chunk);
  if (own.begin == own.end) return;

  std::uint32_t in_all = 0;
  std::uint32_t in_earlier = 0;
#pragma unroll 16
  for (unsigned block = 0; block < gridDim.x; ++block) {
    const std::uint32_t count = groups.counters[block * digits + threadIdx.x];
    in_all += count;
    in_earlier += block < blockIdx.x ? count : 0;
  }
  std::uint32_t place = 0;
  block_scan(scanning).ExclusiveSum(in_all, place);
  place += in_earlier;

  // The ranking is stable for items in this arrangement. What fills the last tile has the last digit, and ranks last.
  const unsigned offset = threadIdx.x / warp_threads * warp_threads * per_thread + threadIdx.x % warp_threads;
  for (std::size_t first = own.begin + offset; first - offset < own.end; first += tile) {
    std::uint32_t labels[per_thread];
    std::uint32_t items[per_thread];
    for (int k = 0; k < per_thread; ++k) {
      const std::size_t at = first + k * warp_threads;
      labels[k] = at < own.end ? pass.labels[at] : none;
      items[k] = at < own.end && pass.order != nullptr ? pass.order[at] : static_cast<std::uint32_t>(at);
    }
    int ranks[per_thread];
    int tile_start[1];
    block_rank(ranking).RankKeys(labels, ranks, pass, tile_start);
    tile_starts[threadIdx.x] = tile_start[0];
    places[threadIdx.x] = place;
    if (threadIdx.x == 0) tile_starts[digits] = tile;
    __syncthreads();
    for (int k = 0; k < per_thread; ++k) {
      if (first + k * warp_threads >= own.end) continue;
      const std::uint32_t digit = pass.Digit(labels[k]);
      const std::uint32_t to = places[digit] + ranks[k] - tile_starts[digit];
      pass.to_labels[to] = labels[k];
      pass.to_order[to] = items[k];
    }
    place += tile_starts[threadIdx.x + 1] - tile_start[0];
    __syncthreads();
  }
}

/// The start of the period that is open after the chunk.
__device__ std::int64_t final_period(const keyed_chunk& chunk, const key_table::header& before) {
  const std::size_t count = chunk.items.get().count;
  return chunk.table.has_periods() && count != 0 ? chunk.table.start_of_period(chunk.times[count - 1])
                                                 : before.period_start;
}

/// Gives the groups that have an entry its number. Each block counts its other groups: all, and those that stay open.
__global__ void __launch_bounds__(threads) look_up_kernel(const __grid_constant__ key_groups groups) {
  const keyed_chunk& chunk = groups.chunk;
  const key_table& table = chunk.table;
  const key_table::header before = table.head();
  const std::int64_t open_period = final_period(chunk, before);
  const row_range own = block_stretch(chunk);
  std::uint32_t fresh = 0;
  std::uint32_t open = 0;
  for (std::size_t item = own.begin + threadIdx.x; item - threadIdx.x < own.end; item += threads) {
    bool is_fresh = item < own.end && groups.numbers[item] == unnumbered;
    const auto lies_in = [&](std::int64_t start) {
      return !table.has_periods() || table.in_period(chunk.times[item], start);
    };
    if (is_fresh && lies_in(before.period_start)) {
      const std::uint32_t held = table.index()[table.slot_of(chunk.keys[item])];
      is_fresh = held == none;
      if (!is_fresh) groups.numbers[item] = held;
    }
    fresh += __syncthreads_count(is_fresh);
    open += __syncthreads_count(is_fresh && lies_in(open_period));
  }
  if (threadIdx.x != 0) return;
  groups.counters[2 * blockIdx.x] = fresh;
  groups.counters[2 * blockIdx.x + 1] = open;
  if (blockIdx.x != 0) return;
  const bool continues = before.used != 0 && open_period == before.period_start && !chunk.last;
  *groups.numbering = {before, 0, table.has_periods() && !continues};
  if (table.has_periods() && own.end != 0 && chunk.times[0] < before.last_time && table.has_start(chunk.times[0])) {
    chunk.raise(0, time_falls);
  }
}

__global__ void __launch_bounds__(threads) number_kernel(const __grid_constant__ key_groups groups) {
  using block_scan = cub::BlockScan<std::uint32_t, threads, cub::BLOCK_SCAN_WARP_SCANS>;
  __shared__ block_scan::TempStorage scanning;
  __shared__ std::uint32_t fresh, open, earlier;
  if (threadIdx.x == 0) fresh = open = earlier = 0;
  __syncthreads();
  if (threadIdx.x < gridDim.x) {
    atomicAdd(&fresh, groups.counters[2 * threadIdx.x]);
    atomicAdd(&open, groups.counters[2 * threadIdx.x + 1]);
    if (threadIdx.x < blockIdx.x) atomicAdd(&earlier, groups.counters[2 * threadIdx.x]);
  }
  __syncthreads();

  const keyed_chunk& chunk = groups.chunk;
  const key_table& table = chunk.table;
  const key_table::header before = groups.numbering->before;
  const extent items = chunk.items.get();
  const auto all = static_cast<std::uint32_t>(before.used + fresh);
  const std::uint32_t closed = !groups.numbering->closes ? 0 : chunk.last ? all : all - open;
  if (blockIdx.x == 0 && threadIdx.x == 0) {
    groups.numbering->closed = closed;
    table.head() = {least_of(all - closed, table.capacity()), before.records + closed, final_period(chunk, before),
                    table.has_periods() && items.count != 0 ? chunk.times[items.count - 1] : before.last_time,
                    before.overflow};
    if (table.has_periods()) *chunk.records = {before.records, closed};
  }

  const row_range own = block_stretch(chunk);
  auto next = static_cast<std::uint32_t>(before.used + earlier);
  for (std::size_t item = own.begin + threadIdx.x; item - threadIdx.x < own.end; item += threads) {
    const bool is_fresh = item < own.end && groups.numbers[item] == unnumbered;
    std::uint32_t rank = 0;
    std::uint32_t in_tile = 0;
    block_scan(scanning).ExclusiveSum(is_fresh ? 1U : 0U, rank, in_tile);
    const std::uint32_t number = next + rank;
    next += in_tile;
    if (is_fresh) groups.numbers[item] = number;
    if (is_fresh && number >= closed && number - closed < table.capacity()) {
      table.open_entry(number - closed, chunk.keys[item], items.position + item);
      std::uint32_t slot = table.home_slot(chunk.keys[item]);
      while (atomicCAS(table.index() + slot, none, number - closed) != none) slot = table.next_slot(slot);
    }
    __syncthreads();
  }
}

}  // namespace

void sort_groups(const key_groups& groups, cuda_stream stream) {
  const keyed_chunk& chunk = groups.chunk;
  const unsigned blocks = blocks_of(chunk);
  if (!chunk.table.is_direct()) {
    clear_index_kernel<<<blocks, threads, 0, stream>>>(groups);
    find_groups_kernel<<<per_thread * blocks, threads, 0, stream>>>(groups);
  }
  const std::size_t size = array_size(chunk.items.known.count);
  for (unsigned index = 0; index < sort_passes(chunk); ++index) {
    std::uint32_t* const from = groups.buffers + index % 2 * 2 * size;
    std::uint32_t* const to = groups.buffers + (index + 1) % 2 * 2 * size;
    const sort_pass pass{from, index == 0 ? nullptr : from + size, to, to + size, index * digit_bits};
    count_digits_kernel<<<blocks, threads, 0, stream>>>(groups, pass);
    scatter_kernel<<<blocks, threads, 0, stream>>>(groups, pass);
  }
}

void look_up_groups(const key_groups& groups, cuda_stream stream) {
  look_up_kernel<<<blocks_of(groups.chunk), threads, 0, stream>>>(groups);
}
void number_groups(const key_groups& groups, cuda_stream stream) {
  number_kernel<<<blocks_of(groups.chunk), threads, 0, stream>>>(groups);
}
#else
void sort_groups(const key_groups&, cuda_stream) { throw error("sluice was built without CUDA"); }
void look_up_groups(const key_groups& groups, cuda_stream stream) { sort_groups(groups, stream); }
void number_groups(const key_groups& groups, cuda_stream stream) { sort_groups(groups, stream); }
#endif

}  // namespace sluice::detail
