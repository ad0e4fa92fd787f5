#pragma once

// What the code of all stages shares, on the CPU and on a GPU.

#include "sluice/flow/signal.hpp"

namespace sluice::detail {

/// Calls `body(begin, end)` on all of [0, count), on several cores if the call allows. It leaves the rest out once the
/// run has stopped, so `grain` should be well under a second's work.
template <class Body>
void spread_over(const call& arguments, std::size_t count, std::size_t grain, const Body& body) {
  const auto in_steps = [&](std::size_t begin, std::size_t end) {
    for (; begin < end && !arguments.stop.stop_requested(); begin += grain) {
      body(begin, end - begin < grain ? end : begin + grain);
    }
  };
  if (!arguments.spread || count <= grain) return in_steps(0, count);
  parallel_for(count, grain, std::cref(in_steps));
}

inline namespace SLUICE_COMPILER {

#ifdef __CUDACC__
inline constexpr unsigned block_threads = 256;

/// Enough blocks for `count` values at `per_block` each; kernels loop over what a full grid leaves.
inline unsigned blocks_for(std::size_t count, std::size_t per_block) {
  constexpr std::size_t most = 65535;
  const std::size_t blocks = (count + per_block - 1) / per_block;
  return static_cast<unsigned>(blocks == 0 ? 1 : blocks < most ? blocks : most);
}

/// All threads of a grid call it last.
__device__ inline void raise_flag(const end_flag& flag) {
  if (flag.word == nullptr) return;
  __syncthreads();
  if (threadIdx.x != 0) return;
  if (const unsigned others = gridDim.x * gridDim.y - 1; others != 0) {
    __threadfence_system();
    if (atomicInc(flag.blocks, others) != others) return;
  }
  __threadfence_system();
  *static_cast<volatile std::uint32_t*>(flag.word) = flag.ticket;
}
#endif

}  // namespace SLUICE_COMPILER

template <class T>
const T* operand_at(const call& arguments, std::size_t index) {
  return static_cast<const T*>(arguments.buffers[index]);
}

}  // namespace sluice::detail
