#pragma once

#include <functional>
#include <span>
#include <string>

#include "codecs/layout.hpp"

namespace sluice::stores::detail {

/// Whether the kernels can take such frames, and gain by it. A block of filter 32008 must fit a warp's shared memory.
constexpr bool suits_gpu(const frame_layout& layout) {
  return layout.bytes >= 1024 && layout.bytes <= uint32_t{256} << 20U && layout.block_bytes >= 128 &&
         (layout.is_blosc || layout.block_bytes <= 32768);
}

/// Queues the kernels.
void decode_on_gpu(const decode_job& job, cuda_stream stream);
/// The same work with the libraries, for the simulated device.
void decode_on_cpu(const decode_job& job);

/// Decodes one compressed block into all of `planes`, or returns false.
using block_decoder = std::function<bool(std::span<const std::byte> block, std::span<std::byte> planes)>;

bool decode_lz4_block(std::span<const std::byte> block, std::span<std::byte> planes);
/// Decodes one frame into all of `into`, and leaves its byte order as it is.
damage decode_blocks(const frame_layout& layout, std::span<const std::byte> stored, std::span<std::byte> into,
                     const block_decoder& decode);
/// Decodes a buffer of Blosc 1, with any compressor, into all of `into`.
damage decode_blosc(std::span<const std::byte> stored, std::span<std::byte> into);
/// Either of those as the layout says, or a `plain` frame, and then to native byte order.
damage decode_frame(const frame_layout& layout, std::span<const std::byte> stored, bool plain,
                    std::span<std::byte> into);

/// What follows a frame's name in an error.
std::string describe(damage found, const frame_layout& layout);

}  // namespace sluice::stores::detail
