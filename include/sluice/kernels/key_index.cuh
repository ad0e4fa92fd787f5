#pragma once

// Finds a chunk's groups in its hash table.

#include "sluice/kernels/key_groups.hpp"
#include "sluice/kernels/warp.cuh"

namespace sluice::detail {

/// Whether an item has a group. It raises the fault of one that cannot.
__device__ inline bool is_admitted(const keyed_chunk& chunk, std::size_t item) {
  if (!chunk.is_present(item)) return false;
  const bool has_start = !chunk.table.has_periods() || chunk.table.has_start(chunk.times[item]);
  if (has_start && !chunk.table.refuses(chunk.key(item))) return true;
  chunk.raise(item, has_start ? key_does_not_fit : start_does_not_fit);
  return false;
}

/// An item that looks for its group.
struct group_member {
  const key_groups& groups;
  std::uint32_t item;
  std::int64_t start = 0;
  std::uint64_t tag = 0;

  /// Whether items with one tag are of one group.
  [[nodiscard]] __device__ bool has_sure_tag() const {
    return groups.table().key_words() == 1 && !groups.table().has_periods();
  }
  __device__ void make_tag() {
    tag = groups.table().condensed(groups.chunk.key(item));
    if (!groups.table().has_periods()) return;
    start = groups.table().start_of_period(groups.chunk.times[item]);
    tag += mixed_bits(start);
  }
  [[nodiscard]] __device__ bool belongs_with(std::uint32_t other) const {
    const keyed_chunk& chunk = groups.chunk;
    return chunk.table.are_same(chunk.key(item), chunk.key(other)) &&
           (!chunk.table.has_periods() || chunk.table.in_period(chunk.times[other], start));
  }

  /// Returns its group's slot, and counts it if it is new. Most items of a frequent key only read it.
  __device__ std::uint32_t enter(std::uint32_t size, std::uint32_t& opened) const {
    for (std::uint32_t at = __umulhi(static_cast<std::uint32_t>(mixed_bits(tag)), size);;
         at = at + 1 == size ? 0 : at + 1) {
      group_slot& slot = groups.slots[at];
      const uint4 front = __ldcg(reinterpret_cast<const uint4*>(&slot));
      std::uint32_t held = front.x;
      const std::uint64_t held_tag = std::uint64_t{front.w} << 32U | front.z;
      const bool is_tagged = held_tag != group_slot::no_tag;
      if (is_tagged && held_tag != tag) continue;
      if (held == groups.none) held = atomicCAS(&slot.first, groups.none, item);
      if (held == groups.none) {
        *static_cast<volatile std::uint64_t*>(&slot.tag) = tag;
        ++opened;
      } else {
        if (!(is_tagged && has_sure_tag()) && !belongs_with(held)) continue;
        if (item < held) held = atomicMin(&slot.first, item);
        if (held < item) return at;
        flip_first(held);
      }
      flip_first(item);
      groups.item_slots[item] = at;
      return at;
    }
  }

  /// An item's bit flips when it becomes the first, and again when an earlier one does, in either order.
  __device__ void flip_first(std::uint32_t of) const { atomicXor(groups.first_bits + of / 32, 1U << of % 32); }
};

/// Enters a slice's items. Of a warp's items of one group, which are `peers`, only the first goes to the table and
/// gets a `slot`. Every lane of a warp calls `take(item, is_inside, has_group, peers, slot)`.
template <class Take>
__device__ void find_groups(const key_groups& groups, unsigned slice, const Take& take) {
  const auto count = static_cast<std::uint32_t>(groups.chunk.items.get().count);
  const std::uint32_t end = least_of((slice + 1) * groups.slice_items, count);
  const std::uint32_t size = groups.slots_for(count);
  std::uint32_t opened = 0;
  for (unsigned earlier = 0; earlier < slice; ++earlier) opened += groups.facts->opened[earlier];
  const bool is_full = opened > groups.table().capacity();
  opened = 0;
  for (std::uint32_t item = slice * groups.slice_items + blockIdx.x * blockDim.x + threadIdx.x; item - own_lane() < end;
       item += gridDim.x * blockDim.x) {
    const bool has_group = item < end && !is_full && is_admitted(groups.chunk, item);
    group_member own{groups, item};
    if (has_group) own.make_tag();
    unsigned peers = __match_any_sync(whole_warp, static_cast<unsigned long long>(own.tag));
    peers &= __ballot_sync(whole_warp, has_group);
    const std::uint32_t leader = item - own_lane() + __ffs(peers) - 1;
    const bool follows = has_group && (leader == item || own.has_sure_tag() || own.belongs_with(leader));
    peers &= __ballot_sync(whole_warp, follows);
    if (!follows) peers = 1U << own_lane();
    take(item, item < end, has_group, peers,
         has_group && (leader == item || !follows) ? own.enter(size, opened) : groups.none);
  }
  opened = static_cast<std::uint32_t>(total_up_to_lane(addition(), std::uint64_t{opened}));
  if (own_lane() == warp_threads - 1 && opened != 0) atomicAdd(groups.facts->opened + slice, opened);
}

}  // namespace sluice::detail
