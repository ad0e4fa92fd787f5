#pragma once

// The GPU's decoder is written for a `Team`: `Team::lanes` threads that all take the same branches. `team.each(body)`
// calls `body(lane)` for every lane, and then they wait for each other. Within one `each` no lane reads what another
// writes, so on the host a loop can play the team, and the same code runs under the sanitizers and the fuzzer.

#include "codecs/layout.hpp"

#ifdef __CUDACC__
#include <cuda_pipeline_primitives.h>
#endif

namespace sluice::stores::detail {

inline constexpr uint32_t warp_lanes = 32;

struct alignas(16) word16 {
  uint32_t part[4];
};

/// Copies 16-byte words from global to shared memory, all under way at once.
template <class Team>
SLUICE_FN void load_words(Team team, uint8_t* to, const uint8_t* from, uint32_t words) {
  team.each([&](uint32_t lane) {
    for (uint32_t word = lane; word < words; word += Team::lanes) {
#ifdef __CUDA_ARCH__
      __pipeline_memcpy_async(to + word * sizeof(word16), from + word * sizeof(word16), sizeof(word16));
#else
      reinterpret_cast<word16*>(to)[word] = reinterpret_cast<const word16*>(from)[word];
#endif
    }
#ifdef __CUDA_ARCH__
    __pipeline_commit();
    __pipeline_wait_prior(0);
#endif
  });
}

}  // namespace sluice::stores::detail
