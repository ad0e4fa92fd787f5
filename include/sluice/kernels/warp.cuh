#pragma once

// What the threads of a warp or a block do together. Values are combined in the order of the threads, so an operator
// need not commute. CUB has the like, but its headers would add over a second to each compilation by NVRTC.

#include "sluice/kernels/tuning.hpp"

namespace sluice::detail {

inline constexpr unsigned whole_warp = 0xFFFF'FFFFU;

__device__ inline unsigned own_lane() { return threadIdx.x % warp_threads; }
__device__ inline unsigned own_warp() { return threadIdx.x / warp_threads; }

/// A bit for each of the `lanes` consecutive lanes among which this one has the place `own`.
__device__ inline unsigned team_of(unsigned own, unsigned lanes) {
  return whole_warp >> (warp_threads - lanes) << (own_lane() - own);
}

/// The value that another lane holds. Lanes are counted round the warp, and `team` has a bit for each that calls it.
template <class T>
__device__ T from_lane(const T& own, unsigned lane, unsigned team = whole_warp) {
  constexpr unsigned count = divide_up(sizeof(T), sizeof(unsigned));
  unsigned words[count] = {};
  memcpy(words, static_cast<const void*>(&own), sizeof(T));
#pragma unroll(sizeof(T) <= gpu_fold_tuning::most_unrolled_bytes ? count : 1)
  for (unsigned each = 0; each < count; ++each) words[each] = __shfl_sync(team, words[each], lane);
  uninitialized<T> other;
  memcpy(static_cast<void*>(&other.value), words, sizeof(T));
  return other.value;
}

/// The total of this lane and those before it, in teams of `lanes`, which is a power of two. `fold` has `combine`.
template <class Fold, class T>
__device__ T total_up_to_lane(const Fold& fold, T total, unsigned lanes = warp_threads) {
  const unsigned own = own_lane() & (lanes - 1);
  const unsigned team = team_of(own, lanes);
#pragma unroll(sizeof(T) <= 16 ? 5 : 1)
  for (unsigned distance = 1; distance < warp_threads; distance *= 2) {
    if (distance >= lanes) break;
    const T earlier = from_lane(total, own_lane() - distance, team);
    if (own >= distance) total = fold.combine(earlier, total);
  }
  return total;
}

/// `seed` with the lanes before this one, from what `total_up_to_lane` gave.
template <class Fold, class T>
__device__ T total_before_lane(const Fold& fold, const T& seed, const T& up_to_lane) {
  const T earlier = from_lane(up_to_lane, own_lane() - 1);
  return own_lane() == 0 ? seed : fold.combine(seed, earlier);
}

struct addition {
  __device__ static std::uint64_t combine(std::uint64_t earlier, std::uint64_t later) { return earlier + later; }
};

/// Shared memory in which each warp of a block transposes `Count` values for each lane. An odd count has no bank
/// conflicts.
template <class T, int Count, unsigned Threads>
struct warp_transposer {
  alignas(T) std::byte room[Count == 1 ? 1 : Threads * Count * sizeof(T)];

  /// With `ToLanes`, each lane gives every 32nd value and gets consecutive ones. Otherwise it is the reverse.
  template <bool ToLanes>
  __device__ void transpose([[maybe_unused]] uninitialized<T> (&values)[Count]) {
    if constexpr (Count > 1) {
      auto* const own = reinterpret_cast<uninitialized<T>*>(room) + own_warp() * warp_threads * Count;
      const auto place = [](int k, bool consecutive) {
        return consecutive ? own_lane() * Count + k : k * warp_threads + own_lane();
      };
#pragma unroll
      for (int k = 0; k < Count; ++k) own[place(k, !ToLanes)] = values[k];
      __syncwarp();
#pragma unroll
      for (int k = 0; k < Count; ++k) values[k] = own[place(k, ToLanes)];
      __syncwarp();
    }
  }
};

}  // namespace sluice::detail
