// The kernel that carries a piece across the link in each direction.
#include "device/cuda/exchange.hpp"

namespace sluice::detail {
namespace {

// One block moves about 10 GB/s, so a few of them fill the link. More loads in flight only lengthen the queue that each
// piece's flag must wait behind.
constexpr unsigned block_threads = 512;
constexpr unsigned words_in_flight = 2;

__device__ std::uint32_t nanoseconds_now() {
  std::uint32_t now = 0;
  asm volatile("mov.u32 %0, %%globaltimer_lo;" : "=r"(now)::"memory");
  return now;
}

__device__ bool is_whole_word(const std::byte* base, unsigned at, unsigned bytes) {
  return at + sizeof(uint4) <= bytes && reinterpret_cast<std::uintptr_t>(base) % sizeof(uint4) == 0;
}

/// The 16 bytes at `at`, as far as there are any.
__device__ uint4 load_word(const std::byte* from, unsigned at, unsigned bytes) {
  if (is_whole_word(from, at, bytes)) return *reinterpret_cast<const uint4*>(from + at);
  unsigned parts[4] = {};
#pragma unroll
  for (unsigned each = 0; each < sizeof(uint4); ++each) {
    if (at + each < bytes) parts[each / 4] |= static_cast<unsigned>(from[at + each]) << each % 4 * 8;
  }
  return {parts[0], parts[1], parts[2], parts[3]};
}

__device__ void store_word(std::byte* to, unsigned at, unsigned bytes, uint4 word) {
  if (is_whole_word(to, at, bytes)) return void(*reinterpret_cast<uint4*>(to + at) = word);
  const unsigned parts[] = {word.x, word.y, word.z, word.w};
#pragma unroll
  for (unsigned each = 0; each < sizeof(uint4); ++each) {
    if (at + each < bytes) to[at + each] = static_cast<std::byte>(parts[each / 4] >> each % 4 * 8);
  }
}

/// One thread reads a word of the host's buffer and then overwrites it, so the two directions need no barrier.
__global__ void __launch_bounds__(block_threads) exchange_kernel(piece_exchange piece, end_flag flag) {
  constexpr unsigned stride = block_threads * sizeof(uint4);
  const std::uint32_t start = threadIdx.x == 0 ? nanoseconds_now() : 0;
  const unsigned bytes = max(piece.up_bytes, piece.down_bytes);
  for (unsigned first = threadIdx.x * sizeof(uint4); first < bytes; first += words_in_flight * stride) {
    uint4 up[words_in_flight] = {};
    uint4 down[words_in_flight] = {};
#pragma unroll
    for (unsigned each = 0; each < words_in_flight; ++each) {
      const unsigned at = first + each * stride;
      if (at < piece.up_bytes) up[each] = __ldcv(reinterpret_cast<const uint4*>(piece.host + at));
      if (at < piece.down_bytes) down[each] = load_word(piece.down_from, at, piece.down_bytes);
    }
#pragma unroll
    for (unsigned each = 0; each < words_in_flight; ++each) {
      const unsigned at = first + each * stride;
      if (at < piece.up_bytes) store_word(piece.up_to, at, piece.up_bytes, up[each]);
      if (at < piece.down_bytes) *reinterpret_cast<uint4*>(piece.host + at) = down[each];
    }
  }
  __syncthreads();
  if (threadIdx.x != 0) return;
  flag.word[1] = nanoseconds_now() - start;
  __threadfence_system();
  *static_cast<volatile std::uint32_t*>(flag.word) = flag.ticket;
}

}  // namespace

void launch_exchange(const piece_exchange& piece, end_flag flag, cudaStream_t stream) {
  exchange_kernel<<<1, block_threads, 0, stream>>>(piece, flag);
}

cudaError_t probe_architecture() {
  cudaFuncAttributes attributes{};
  return cudaFuncGetAttributes(&attributes, exchange_kernel);
}

int oldest_compiled_architecture() {
  constexpr int compiled[] = {__CUDA_ARCH_LIST__};
  return compiled[0] / 10;
}

}  // namespace sluice::detail
