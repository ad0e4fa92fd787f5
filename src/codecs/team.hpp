#pragma once

// The GPU's codecs are written for a `Team`: `Team::lanes` threads that all take the same branches. `team.each(body)`
// calls `body(lane)` for every lane, and then they wait for each other. Within one `each` no lane reads what another
// writes, so on the host a loop can play the team, and the same code runs under the sanitizers and the fuzzer.
//
// A team of one warp has three more such steps. `least(value)` and `sum(value)` give all lanes the least and the sum of
// `value(lane)`. `scan(make, use)` calls `use(lane, made, sum)` with what `make(lane)` gave, and the sum of
// `made.bytes` up to and with that lane.

#include <cstring>

#include "codecs/layout.hpp"
#include "sluice/device/vectors.hpp"
#include "sluice/kernels/portable.hpp"

#ifdef __CUDACC__
#include <cuda_pipeline_primitives.h>
#endif

namespace sluice::stores::detail {

inline constexpr uint32_t warp_lanes = 32;

struct alignas(16) word16 {
  uint32_t part[4];
};

#ifdef __CUDACC__
/// A whole thread block. The compiler then knows that its threads branch alike, which saves a fifth of the
/// instructions.
template <uint32_t Lanes>
struct block_team {
  static constexpr uint32_t lanes = Lanes;

  template <class Body>
  __device__ void each(Body body) const {
    body(threadIdx.x);
    Lanes == warp_lanes ? __syncwarp() : __syncthreads();
  }
  [[nodiscard]] __device__ bool leads() const { return threadIdx.x == 0; }

  template <class Value>
  __device__ uint32_t least(Value value) const {
    uint32_t own = value(threadIdx.x);
    __syncwarp();
#if __CUDA_ARCH__ >= 800
    return __reduce_min_sync(~0U, own);
#else
    for (uint32_t apart = 1; apart < warp_lanes; apart *= 2) own = ::min(own, __shfl_xor_sync(~0U, own, apart));
    return own;
#endif
  }

  template <class Value>
  __device__ uint32_t sum(Value value) const {
    return __shfl_sync(~0U, running_sum(value(threadIdx.x)), warp_lanes - 1);
  }

  template <class Make, class Use>
  __device__ void scan(Make make, Use use) const {
    const auto made = make(threadIdx.x);
    use(threadIdx.x, made, running_sum(made.bytes));
    __syncwarp();
  }

 private:
  static __device__ uint32_t running_sum(uint32_t own) {
    __syncwarp();
    for (uint32_t apart = 1; apart < warp_lanes; apart *= 2) {
      const uint32_t before = __shfl_up_sync(~0U, own, apart);
      if (threadIdx.x >= apart) own += before;
    }
    return own;
  }
};
#endif

SLUICE_FN constexpr uint32_t lesser(uint32_t one, uint32_t other) { return one < other ? one : other; }

/// How many bytes lie between a pointer and the multiple of 16 before it.
SLUICE_FN inline uint32_t lead_of(const void* at) {
  return static_cast<uint32_t>(reinterpret_cast<std::uintptr_t>(at) % sizeof(word16));
}

/// Copies 16-byte words from global to shared memory, all under way at once.
template <class Team>
SLUICE_FN void load_words(Team team, uint8_t* to, const uint8_t* from, uint32_t words) {
  team.each([&](uint32_t lane) {
    for (uint32_t word = lane; word < words; word += Team::lanes) {
#ifdef __CUDA_ARCH__
      __pipeline_memcpy_async(to + word * sizeof(word16), from + word * sizeof(word16), sizeof(word16));
#else
      std::memcpy(to + word * sizeof(word16), from + word * sizeof(word16), sizeof(word16));
#endif
    }
#ifdef __CUDA_ARCH__
    __pipeline_commit();
    __pipeline_wait_prior(0);
#endif
  });
}

/// `Words` words from any address. It reads only the aligned words that they touch.
template <uint32_t Words>
SLUICE_FN void load_unaligned(uint32_t (&to)[Words], const uint8_t* from) {
#ifdef __CUDA_ARCH__
  const uint32_t lead = lead_of(from) % 4;
  const auto* const aligned = reinterpret_cast<const uint32_t*>(from - lead);
  uint32_t low = aligned[0];
  SLUICE_DETAIL_UNROLL
  for (uint32_t word = 0; word < Words; ++word) {
    const uint32_t high = word + 1 < Words || lead != 0 ? aligned[word + 1] : 0;
    to[word] = __funnelshift_r(low, high, 8 * lead);
    low = high;
  }
#else
  std::memcpy(to, from, sizeof to);
#endif
}

/// Between any two places that do not overlap.
template <class Team>
SLUICE_FN void copy_bytes(Team team, uint8_t* to, const uint8_t* from, uint32_t bytes) {
  const uint32_t head = bytes <= warp_lanes ? bytes : (16 - lead_of(to)) % 16;
  const uint32_t tail = bytes - (bytes - head) % 16;
  team.each([&](uint32_t lane) {
    const uint8_t first = lane < head ? from[lane] : 0;
    const uint8_t last = tail + lane < bytes ? from[tail + lane] : 0;
    for (uint32_t at = head + 16 * lane; at < tail; at += 16 * warp_lanes) {
      word16 word;
      load_unaligned(word.part, from + at);
      *reinterpret_cast<word16*>(to + at) = word;
    }
    if (lane < head) to[lane] = first;
    if (tail + lane < bytes) to[tail + lane] = last;
  });
}

}  // namespace sluice::stores::detail
