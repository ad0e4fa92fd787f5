#include "codecs/decode.hpp"
#include "sluice/error.hpp"
#ifdef __CUDACC__
#include "codecs/team_decoder.hpp"
#include "codecs/value_size.hpp"
#endif

namespace sluice::stores::detail {

#ifdef __CUDACC__
namespace {

constexpr uint32_t search_threads = 128;
constexpr uint32_t most_tile_bytes = 32768;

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
};

extern __shared__ word16 shared_words[];

__global__ void __launch_bounds__(search_threads)
    find_blocks_kernel(const __grid_constant__ decode_job job, uint32_t tile_bytes) {
  find_blocks(block_team<search_threads>{}, job, blockIdx.x, reinterpret_cast<uint8_t*>(shared_words), tile_bytes);
}

/// Shared memory limits a multiprocessor to 24 warps for the usual blocks, so there are registers to spare.
template <uint32_t ValueBytes>
__global__ void __launch_bounds__(warp_lanes, 16)
    decode_blocks_kernel(const __grid_constant__ decode_job job, uint32_t blocks) {
  decode_block<ValueBytes>(block_team<warp_lanes>{}, job, blockIdx.x / blocks, blockIdx.x % blocks,
                           reinterpret_cast<uint8_t*>(shared_words));
}

}  // namespace

void decode_on_gpu(const decode_job& job, cuda_stream stream) {
  const auto tile_bytes = static_cast<uint32_t>(std::min<std::size_t>(most_tile_bytes, job.layout.bytes / 16 * 16));
  find_blocks_kernel<<<job.frames, search_threads, tile_bytes, stream>>>(job, tile_bytes);
  const uint32_t blocks = job.layout.blocks();
  with_value_size(job.layout.value_bytes, [&](auto size) {
    decode_blocks_kernel<size()>
        <<<job.frames * blocks, warp_lanes, room_bytes(job.layout.block_bytes), stream>>>(job, blocks);
  });
}
#else
void decode_on_gpu(const decode_job&, cuda_stream) { throw error("sluice::stores was built without CUDA"); }
#endif

}  // namespace sluice::stores::detail
