#include "codecs/decode.hpp"
#include "codecs/encoders.hpp"
#include "codecs/tiles.hpp"
#include "sluice/error.hpp"
#ifdef __CUDACC__
#include "codecs/blosc_decoder.hpp"
#include "codecs/team_decoder.hpp"
#include "codecs/team_encoder.hpp"
#include "codecs/value_size.hpp"
#endif

namespace sluice::stores::detail {

#ifdef __CUDACC__
namespace {

constexpr uint32_t search_threads = 128;
constexpr uint32_t unshuffle_threads = 256;
constexpr uint32_t groups_per_thread = 4;
constexpr uint32_t most_tile_bytes = 32768;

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

__global__ void __launch_bounds__(warp_lanes, 16)
    decode_streams_kernel(const __grid_constant__ decode_job job, uint32_t warps) {
  __shared__ stream_room room;
  const uint32_t frame = blockIdx.x / warps;
  const damage found = decode_streams(block_team<warp_lanes>{}, job, frame, blockIdx.x % warps, warps, room);
  if (found != damage::none && threadIdx.x == 0) job.raise(frame, found);
}

template <uint32_t ValueBytes>
__global__ void __launch_bounds__(unshuffle_threads)
    unshuffle_kernel(const __grid_constant__ decode_job job, uint32_t tiles) {
  unshuffle_groups<ValueBytes>(job, blockIdx.x / tiles, blockIdx.x % tiles * unshuffle_threads + threadIdx.x,
                               tiles * unshuffle_threads);
}

template <uint32_t ValueBytes>
__global__ void __launch_bounds__(warp_lanes) encode_blocks_kernel(const __grid_constant__ encode_job job) {
  __shared__ encoder_room room;
  encode_block<ValueBytes>(block_team<warp_lanes>{}, job, blockIdx.x / job.blocks(), blockIdx.x % job.blocks(), room);
}

__global__ void __launch_bounds__(warp_lanes) place_blocks_kernel(const __grid_constant__ encode_job job) {
  place_block(block_team<warp_lanes>{}, job, blockIdx.x / job.blocks(), blockIdx.x % job.blocks());
}

template <uint32_t WordBytes>
__global__ void __launch_bounds__(unshuffle_threads) gather_tiles_kernel(const __grid_constant__ tile_job job) {
  const uint64_t index = uint64_t{blockIdx.x} * unshuffle_threads + threadIdx.x;
  if (index < job.bytes / WordBytes) job.gather<WordBytes>(index);
}

void decode_blosc_on_gpu(const decode_job& job, cuda_stream stream) {
  const frame_layout& layout = job.layout;
  // Blosc splits only its own large blocks, as a rule.
  const uint32_t streams = layout.block_bytes > usual_block_bytes ? layout.value_bytes : 1;
  const uint32_t warps = ((layout.bytes - 1) / layout.block_bytes + 1) * streams;
  decode_streams_kernel<<<job.frames * warps, warp_lanes, 0, stream>>>(job, warps);
  const uint32_t tiles = (layout.bytes - 1) / (8 * layout.value_bytes * groups_per_thread * unshuffle_threads) + 1;
  with_value_size(layout.value_bytes, [&](auto size) {
    unshuffle_kernel<size()><<<job.frames * tiles, unshuffle_threads, 0, stream>>>(job, tiles);
  });
}

}  // namespace

void gather_on_gpu(const tile_job& job, cuda_stream stream) {
  with_value_size(job.word_bytes(), [&](auto size) {
    const auto blocks = static_cast<uint32_t>((job.bytes / size() - 1) / unshuffle_threads + 1);
    gather_tiles_kernel<size()><<<blocks, unshuffle_threads, 0, stream>>>(job);
  });
}

void encode_on_gpu(const encode_job& job, cuda_stream stream) {
  const uint32_t blocks = job.frames * job.blocks();
  with_value_size(job.value_bytes,
                  [&](auto size) { encode_blocks_kernel<size()><<<blocks, warp_lanes, 0, stream>>>(job); });
  place_blocks_kernel<<<blocks, warp_lanes, 0, stream>>>(job);
}

void decode_on_gpu(const decode_job& job, cuda_stream stream) {
  if (job.layout.is_blosc) return decode_blosc_on_gpu(job, stream);
  const auto tile_bytes = static_cast<uint32_t>(std::min<std::size_t>(most_tile_bytes, job.layout.bytes / 16 * 16));
  find_blocks_kernel<<<job.frames, search_threads, tile_bytes, stream>>>(job, tile_bytes);
  const uint32_t blocks = job.layout.blocks();
  with_value_size(job.layout.value_bytes, [&](auto size) {
    decode_blocks_kernel<size()>
        <<<job.frames * blocks, warp_lanes, room_bytes(job.layout.block_bytes), stream>>>(job, blocks);
  });
}
#else
void gather_on_gpu(const tile_job&, cuda_stream) { throw error("sluice::stores was built without CUDA"); }
void encode_on_gpu(const encode_job&, cuda_stream) { throw error("sluice::stores was built without CUDA"); }
void decode_on_gpu(const decode_job&, cuda_stream) { throw error("sluice::stores was built without CUDA"); }
#endif

}  // namespace sluice::stores::detail
