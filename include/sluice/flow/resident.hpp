#pragma once

// The kernel of resident mode. Each block watches one cell of pinned memory.

#include "sluice/device/resident_board.hpp"
#include "sluice/flow/portable.hpp"

#ifdef __CUDACC__
namespace sluice::detail {
inline namespace SLUICE_COMPILER {

__device__ inline std::uint64_t gpu_nanoseconds() {
  std::uint64_t now = 0;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}

/// Returns the bell once it has a new ticket, or as it is when the launch ends. All blocks leave together, when
/// none has had work for a while or their time is up.
__device__ inline std::uint64_t await_bell(const resident_board& board, std::uint32_t served, std::uint64_t born,
                                           unsigned& polls) {
  const volatile std::uint64_t& bell = board.cell(blockIdx.x)->bell;
  volatile resident_control& control = *board.control;
  for (;;) {
    if (++polls % 16 == 0) {
      const std::uint64_t last_work = control.last_work_ns;
      const std::uint64_t now = gpu_nanoseconds();
      const bool idle = now > (last_work > born ? last_work : born) + resident_board::idle_ns;
      if (idle || now > born + resident_board::lifetime_ns || control.leaving == board.launch) {
        control.leaving = board.launch;
        return std::uint64_t{served} << 32U;
      }
    }
    if (const std::uint64_t rung = bell; rung >> 32U != served) return rung;
  }
}

/// Reads past the caches, since the same addresses held the previous message. Loads overlap in fours.
__device__ inline void fetch_payload(uint4* to, const uint4* from, unsigned words) {
  for (unsigned first = threadIdx.x; first < words; first += 4 * blockDim.x) {
    uint4 fetched[4] = {};
    for (unsigned each = 0; each < 4; ++each) {
      if (const unsigned at = first + each * blockDim.x; at < words) fetched[each] = __ldcv(from + at);
    }
    for (unsigned each = 0; each < 4; ++each) {
      if (const unsigned at = first + each * blockDim.x; at < words) to[at] = fetched[each];
    }
  }
}

/// `serve(buffers, items)` runs on the whole block, on a copy of the message in shared memory.
template <class Serve>
__global__ void resident_kernel(const __grid_constant__ resident_board board, Serve serve) {
  extern __shared__ uint4 message[];
  __shared__ std::uint64_t rung;
  __shared__ void* buffers[resident_board::most_operands + 1];
  __shared__ std::uint32_t payload_bytes;

  volatile resident_cell& cell = *board.cell(blockIdx.x);
  auto* const payload = reinterpret_cast<uint4*>(board.payload(blockIdx.x));
  const std::uint64_t born = gpu_nanoseconds();
  std::uint32_t served = cell.done;
  unsigned polls = 0;
  for (;;) {
    if (threadIdx.x == 0) {
      rung = await_bell(board, served, born, polls);
      payload_bytes = board.locate(reinterpret_cast<std::byte*>(message), static_cast<std::uint32_t>(rung), buffers);
    }
    __syncthreads();
    if (rung >> 32U == served) break;
    served = rung >> 32U;
    const auto count = static_cast<std::uint32_t>(rung);
    fetch_payload(message, payload, payload_bytes / sizeof(uint4));
    __syncthreads();
    serve(buffers, extent{*reinterpret_cast<const std::uint64_t*>(message), count});
    __syncthreads();
    const unsigned first = board.payload_room / sizeof(uint4);
    const unsigned words = resident_board::padded(count * board.result_item_bytes) / sizeof(uint4);
    for (unsigned at = threadIdx.x; at < words; at += blockDim.x) payload[first + at] = message[first + at];
    __syncthreads();
    if (threadIdx.x == 0) {
      __threadfence_system();
      cell.done = served;
      board.control->last_work_ns = gpu_nanoseconds();
    }
  }
  if (threadIdx.x == 0) {
    __threadfence_system();
    cell.left = board.launch;
  }
}

template <class Serve>
auto resident_launcher(Serve serve, unsigned threads) {
  return [=](const resident_board& board, cuda_stream stream) {
    resident_kernel<<<board.cell_count, threads, board.payload_room + board.result_room, stream>>>(board, serve);
  };
}

}  // namespace SLUICE_COMPILER
}  // namespace sluice::detail
#endif
