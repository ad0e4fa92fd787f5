// CUB's device-wide sort and scan need the number of items on the host, and after a search or a split only the device
// knows it. So these are kernels on CUB's block-wide parts, in which a block has a stretch of items.
#include "stages/key_groups.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "sluice/error.hpp"

#ifdef __CUDACC__
#include <cub/block/block_radix_rank.cuh>

#include "sluice/kernels/key_index.cuh"
#endif

namespace sluice::detail {
namespace {

using gpu_fold_tuning::digit_bits;
using gpu_fold_tuning::most_sort_blocks;

constexpr unsigned digits = 1U << digit_bits;
constexpr std::size_t most_items = std::size_t{1} << 30U;

}  // namespace

key_groups lay_out_groups(const keyed_chunk& chunk, bool sorts, std::size_t total_bytes, scratch_layout& room) {
  const key_table& table = chunk.table;
  const std::size_t items = chunk.items.known.count;
  if (items > most_items) {
    throw usage_error("a keyed stage takes at most 2^30 items a chunk on a GPU, not " + std::to_string(items));
  }
  key_groups groups{chunk, sorts};
  const auto take_pairs = [&room](sorted_labels(&pairs)[2], std::size_t count) {
    for (sorted_labels& each : pairs) each = {room.take<std::uint32_t>(count), room.take<std::uint32_t>(count)};
  };
  groups.digit_counts = room.take<std::uint32_t>(most_sort_blocks * digits);
  if (sorts) take_pairs(groups.rows, items);
  groups.most_groups = table.capacity();
  if (table.is_direct()) return groups;

  // Without periods, one key too many is enough to find the item at which the run fails.
  const std::size_t most = table.has_periods() ? items : std::min<std::size_t>(items, table.capacity() + 1);
  groups.most_groups = static_cast<std::uint32_t>(most);
  groups.slice_items = static_cast<std::uint32_t>(
      std::max({most, gpu_fold_tuning::least_slice_keys, divide_up(items, gpu_fold_tuning::most_key_slices)}));
  groups.facts = room.take<group_facts>(1);
  groups.banks = room.take<bank_facts>(table.banks() + 1);
  groups.tallies = room.take<block_tally>(digits);
  groups.slots = room.take<group_slot>(groups.slots_for(items));
  groups.first_bits = room.take<std::uint32_t>(divide_up(items, 32));
  groups.item_slots = room.take<std::uint32_t>(items);
  groups.firsts = room.take<std::uint32_t>(most);
  groups.counts = room.take<std::uint32_t>(sorts ? most : 0);
  groups.totals = room.take<std::byte>(sorts ? most * table.columns() * total_bytes : 0);
  groups.starts = room.take<std::int64_t>(table.has_periods() ? most : 0);
  groups.entries = room.take<std::uint32_t>(most);
  groups.fresh_before = room.take<std::uint32_t>(most + 1);
  if (table.banks() != 1) take_pairs(groups.ranked, most);
  return groups;
}

#ifdef __CUDACC__
namespace {

/// One for each digit.
constexpr unsigned threads = digits;
constexpr int per_thread = gpu_fold_tuning::sort_tile_values;
constexpr unsigned tile = threads * per_thread;
constexpr std::uint32_t none = key_groups::none;

unsigned blocks_of(std::size_t count, std::size_t per_block, std::size_t most) {
  return static_cast<unsigned>(std::clamp<std::size_t>(divide_up(count, per_block), 1, most));
}

__device__ row_range block_stretch(std::size_t count) {
  return row_range{0, count}.share(blockIdx.x, gridDim.x, threads);
}

template <class Visit>
__device__ void for_own_indices(std::size_t count, const Visit& visit) {
  for (std::size_t at = blockIdx.x * threads + threadIdx.x; at < count; at += gridDim.x * threads) visit(at);
}

__global__ void __launch_bounds__(threads)
    clear_index_kernel(const __grid_constant__ key_groups groups, unsigned long long identity) {
  const std::size_t items = groups.chunk.items.get().count;
  const group_slot empty{none, 0, group_slot::no_tag, identity, 0};
  uint4 halves[2];
  memcpy(halves, &empty, sizeof empty);
  for_own_indices(2 * std::size_t{groups.slots_for(items)}, [&](std::size_t half) {
    reinterpret_cast<uint4*>(groups.slots)[half] = half % 2 == 0 ? halves[0] : halves[1];
  });
  for_own_indices(divide_up(items, 32), [&](std::size_t word) { groups.first_bits[word] = 0; });
  for_own_indices(threads, [&](std::size_t block) { groups.tallies[block] = {}; });
  for_own_indices(1, [&](std::size_t) { *groups.facts = {none}; });
}

/// For a sort, which needs each item's slot.
__global__ void __launch_bounds__(threads)
    find_groups_kernel(const __grid_constant__ key_groups groups, unsigned slice) {
  find_groups(groups, slice, [&](std::uint32_t item, bool is_inside, bool, unsigned peers, std::uint32_t slot) {
    slot = __shfl_sync(whole_warp, slot, __ffs(peers) - 1);
    if (is_inside) groups.item_slots[item] = slot;
  });
}

// A Tally goes over `size()` things twice. It first calls `begin` and `look(index)`, and then `put(index, before)` with
// the sum of the `tally_of` those before, and `end` with that of all. A chunk has two, whose `turn` is 0 and 1.

struct add_tallies {
  static constexpr std::int64_t no_time = lowest<std::int64_t>;

  __device__ static group_tally identity() { return {0, no_time}; }
  __device__ group_tally operator()(const group_tally& a, const group_tally& b) const {
    return {a.count + b.count, a.latest > b.latest ? a.latest : b.latest};
  }
};

/// Adds a block's tallies to `running`, and returns what that was before the calling thread's.
__device__ group_tally tally_block(const group_tally& own, group_tally& running) {
  using block_scan = cub::BlockScan<group_tally, threads, cub::BLOCK_SCAN_WARP_SCANS>;
  __shared__ block_scan::TempStorage scanning;
  group_tally before;
  group_tally of_block;
  block_scan(scanning).ExclusiveScan(own, before, running, add_tallies(), of_block);
  __syncthreads();
  running = add_tallies()(running, of_block);
  return before;
}

/// Blocks take their stretches in the order in which they start, so a block waits only for some that are running.
template <class Tally>
__global__ void __launch_bounds__(threads) tally_kernel(const __grid_constant__ Tally things) {
  __shared__ unsigned block;
  if (threadIdx.x == 0) block = atomicAdd(things.groups.facts->tallying_blocks + Tally::turn, 1U);
  __syncthreads();
  things.begin();
  const row_range own = row_range{0, things.size()}.share(block, gridDim.x, threads);
  group_tally of_thread = add_tallies::identity();
  for (std::size_t at = own.begin + threadIdx.x; at < own.end; at += threads) {
    things.look(at);
    of_thread = add_tallies()(of_thread, things.tally_of(at));
  }
  group_tally running = add_tallies::identity();
  tally_block(of_thread, running);

  volatile block_tally* const tallies = things.groups.tallies;
  if (threadIdx.x == 0) {
    tallies[block].count = running.count;
    tallies[block].latest = running.latest;
    __threadfence();
    tallies[block].tallies_done = Tally::turn + 1;
  }
  __syncthreads();
  of_thread = running = add_tallies::identity();
  if (threadIdx.x < block) {
    while (tallies[threadIdx.x].tallies_done <= Tally::turn) __nanosleep(100);
    __threadfence();
    of_thread = {tallies[threadIdx.x].count, tallies[threadIdx.x].latest};
  }
  tally_block(of_thread, running);

  for (std::size_t at = own.begin + threadIdx.x; at - threadIdx.x < own.end; at += threads) {
    const group_tally before = tally_block(at < own.end ? things.tally_of(at) : add_tallies::identity(), running);
    if (at < own.end) things.put(at, before);
  }
  if (block + 1 == gridDim.x && threadIdx.x == 0) things.end(running);
}

template <class Tally>
void take_tally(const Tally& things, std::size_t most, cuda_stream stream) {
  tally_kernel<<<blocks_of(most, tile, threads), threads, 0, stream>>>(things);
}

/// Numbers the groups by their first items, and checks each time against those before it in the chunk.
struct first_items {
  static constexpr unsigned turn = 0;

  key_groups groups;

  /// Without times to check, a thread takes a whole word of `first_bits` at once, and else one item.
  __device__ std::size_t size() const {
    const std::size_t items = groups.chunk.items.get().count;
    return groups.table().has_periods() ? items : divide_up(items, 32);
  }
  __device__ std::uint32_t bits_of(std::size_t at) const {
    return groups.table().has_periods() ? groups.first_bits[at / 32] >> at % 32 & 1U : groups.first_bits[at];
  }
  __device__ bool has_time(std::size_t item) const {
    return groups.table().has_periods() && groups.chunk.is_present(item) &&
           groups.table().has_start(groups.chunk.times[item]);
  }

  __device__ void begin() const {}
  __device__ void look(std::size_t) const {}
  __device__ group_tally tally_of(std::size_t at) const {
    return {static_cast<std::uint32_t>(__popc(bits_of(at))),
            has_time(at) ? groups.chunk.times[at] : add_tallies::no_time};
  }
  __device__ void put(std::size_t at, const group_tally& before) const {
    if (has_time(at) && groups.chunk.times[at] < before.latest &&
        groups.table().has_closed(groups.table().start_of_period(groups.chunk.times[at]), before.latest)) {
      groups.chunk.raise(at, period_has_closed);
      atomicMin(&groups.facts->groups, before.count);
    }
    const auto first = static_cast<std::uint32_t>(groups.table().has_periods() ? at : 32 * at);
    for (std::uint32_t bits = bits_of(at), number = before.count; bits != 0; bits &= bits - 1, ++number) {
      const std::uint32_t item = first + __ffs(bits) - 1;
      if (groups.sorts) groups.slots[groups.item_slots[item]].number = least_of(number, groups.most_groups);
      if (number < groups.most_groups) groups.firsts[number] = item;
    }
  }
  __device__ void end(const group_tally& all) const {
    atomicMin(&groups.facts->groups, least_of(all.count, groups.most_groups));
    groups.facts->latest = all.latest;
  }
};

/// Finds the entries that groups have, counts the others, and checks each period against the chunks before.
struct fresh_groups {
  static constexpr unsigned turn = 1;

  key_groups groups;

  __device__ std::size_t size() const { return groups.facts->groups; }
  __device__ void begin() const {
    const key_table& table = groups.table();
    for_own_indices(table.banks() + 1, [&](std::size_t bank) {
      const key_table::header& head = table.head(bank == table.banks() ? 0 : bank);
      const auto is_earlier = [&](std::uint32_t rank) { return groups.bank_at(rank) < bank; };
      groups.banks[bank] = {head.period_start, static_cast<std::uint32_t>(head.used),
                            groups.first_without(0, groups.facts->groups, is_earlier), 0};
      if (bank == 0) groups.facts->latest_before = head.latest;
    });
  }
  __device__ void look(std::size_t rank) const {
    const key_table& table = groups.table();
    const std::uint32_t item = groups.firsts[groups.number_at(rank)];
    const std::uint32_t bank = groups.bank_at(rank);
    std::int64_t start = 0;
    if (table.has_periods()) {
      groups.starts[rank] = start = table.start_of_period(groups.chunk.times[item]);
      if (table.has_closed(start, table.head().latest)) groups.chunk.raise(item, period_has_closed);
    }
    const bool continues = table.head(bank).used != 0 && table.head(bank).period_start == start;
    groups.entries[rank] = continues ? table.slot_of(bank, groups.chunk.key(item)) : none;
  }
  __device__ group_tally tally_of(std::size_t rank) const { return {groups.entries[rank] == none ? 1U : 0U, 0}; }
  __device__ void put(std::size_t rank, const group_tally& before) const { groups.fresh_before[rank] = before.count; }
  __device__ void end(const group_tally& all) const { put(size(), all); }
};

/// One pass of a sort of the items, or of the groups. The first makes the labels, and has no order to read.
struct sort_pass {
  sorted_labels from;
  sorted_labels to;
  unsigned shift;
  bool sorts_groups;

  __device__ std::size_t size(const key_groups& groups) const {
    return sorts_groups ? groups.facts->groups : groups.chunk.items.get().count;
  }
  __device__ std::uint32_t label_of(const key_groups& groups, std::size_t at) const {
    const keyed_chunk& chunk = groups.chunk;
    if (sorts_groups) return chunk.table.bank_of(chunk.table.start_of_period(chunk.times[groups.firsts[at]]));
    if (!chunk.is_present(at)) return groups.most_groups;
    // An item that fails the run may join any group, which spares the sort a label.
    if (chunk.table.is_direct()) return is_admitted(chunk, at) ? static_cast<std::uint32_t>(chunk.keys[at]) : 0;
    return groups.item_slots[at] != none ? groups.slots[groups.item_slots[at]].number : groups.most_groups - 1;
  }
  __device__ std::uint32_t Digit(std::uint32_t label) const { return label >> shift & (digits - 1); }  // CUB's name.
};

__global__ void __launch_bounds__(threads)
    count_digits_kernel(const __grid_constant__ key_groups groups, const sort_pass pass) {
  __shared__ std::uint32_t counts[digits];
  counts[threadIdx.x] = 0;
  __syncthreads();
  const row_range own = block_stretch(pass.size(groups));
  for (std::size_t item = own.begin + threadIdx.x; item < own.end; item += threads) {
    const std::uint32_t label = pass.shift == 0 ? pass.label_of(groups, item) : pass.from.labels[item];
    if (pass.shift == 0) pass.from.labels[item] = label;
    atomicAdd(counts + pass.Digit(label), 1U);
  }
  __syncthreads();
  groups.digit_counts[blockIdx.x * digits + threadIdx.x] = counts[threadIdx.x];
}

__global__ void __launch_bounds__(threads)
    scatter_kernel(const __grid_constant__ key_groups groups, const sort_pass pass) {
  using block_scan = cub::BlockScan<std::uint32_t, threads, cub::BLOCK_SCAN_WARP_SCANS>;
  using block_rank = cub::BlockRadixRankMatch<threads, digit_bits, false>;
  __shared__ block_scan::TempStorage scanning;
  __shared__ block_rank::TempStorage ranking;
  __shared__ std::uint32_t tile_starts[digits + 1];  // Of each digit among the tile's ranks.
  __shared__ std::uint32_t places[digits];           // Of each digit's next item in the output.
  const row_range own = block_stretch(pass.size(groups));
  if (own.begin == own.end) return;

  std::uint32_t in_all = 0;
  std::uint32_t in_earlier = 0;
#pragma unroll 16
  for (unsigned block = 0; block < gridDim.x; ++block) {
    const std::uint32_t count = groups.digit_counts[block * digits + threadIdx.x];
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
      labels[k] = at < own.end ? pass.from.labels[at] : none;
      items[k] = at < own.end && pass.shift != 0 ? pass.from.order[at] : static_cast<std::uint32_t>(at);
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
      pass.to.labels[to] = labels[k];
      pass.to.order[to] = items[k];
    }
    place += tile_starts[threadIdx.x + 1] - tile_start[0];
    __syncthreads();
  }
}

/// Leaves the result in the first of the pairs.
void sort_labels(const key_groups& groups, bool sorts_groups, std::size_t labels, cuda_stream stream) {
  const sorted_labels* const pairs = sorts_groups ? groups.ranked : groups.rows;
  const unsigned blocks = blocks_of(groups.chunk.items.known.count, tile, most_sort_blocks);
  const std::size_t passes = divide_up(std::bit_width(std::max<std::size_t>(labels, 2) - 1), digit_bits);
  for (unsigned index = 0; index < passes; ++index) {
    const sort_pass pass{pairs[(passes - index) % 2], pairs[(passes - index - 1) % 2], index * digit_bits,
                         sorts_groups};
    count_digits_kernel<<<blocks, threads, 0, stream>>>(groups, pass);
    scatter_kernel<<<blocks, threads, 0, stream>>>(groups, pass);
  }
}

}  // namespace

void number_groups(const key_groups& groups, std::span<const std::byte> identity, const slice_launcher& total_slice,
                   cuda_stream stream) {
  const std::size_t items = groups.chunk.items.known.count;
  unsigned long long word = 0;
  if (!groups.sorts) std::memcpy(&word, identity.data(), identity.size());
  clear_index_kernel<<<blocks_of(items, threads, threads), threads, 0, stream>>>(groups, word);
  for (unsigned slice = 0; slice < divide_up(items, groups.slice_items); ++slice) {
    const std::size_t own = std::min<std::size_t>(items, groups.slice_items);
    if (groups.sorts) {
      find_groups_kernel<<<blocks_of(own, threads, threads), threads, 0, stream>>>(groups, slice);
    } else {
      total_slice(slice, own);
    }
  }
  take_tally(first_items{groups}, items, stream);
  if (groups.table().banks() != 1) sort_labels(groups, true, groups.table().banks(), stream);
}

void sort_rows(const key_groups& groups, cuda_stream stream) {
  const keyed_chunk& chunk = groups.chunk;
  const bool may_leave_out =
      chunk.absent != nullptr || (!chunk.table.is_direct() && groups.most_groups < chunk.items.known.count);
  sort_labels(groups, false, groups.most_groups + (may_leave_out ? 1 : 0), stream);
}

void look_up_groups(const key_groups& groups, cuda_stream stream) {
  take_tally(fresh_groups{groups}, groups.most_groups, stream);
}
#else
void sort_rows(const key_groups&, cuda_stream) { throw error("sluice was built without CUDA"); }
void number_groups(const key_groups& groups, std::span<const std::byte>, const slice_launcher&, cuda_stream stream) {
  sort_rows(groups, stream);
}
void look_up_groups(const key_groups& groups, cuda_stream stream) { sort_rows(groups, stream); }
#endif

}  // namespace sluice::detail
