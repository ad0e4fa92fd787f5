#pragma once

// Every size that was chosen for the speed of transforms and of overlap-save. The GPU's are from an H200.

#include <cstddef>

namespace sluice::fft::detail {

/// The most input for one call of cuFFT, which bounds the scratch memory.
inline constexpr std::size_t transform_batch_bytes = std::size_t{128} << 20U;
/// The same for overlap-save, whose five kernels pass a batch on through the L2 cache.
inline constexpr std::size_t convolve_batch_bytes = std::size_t{32} << 20U;

/// A block is the first power of two with this many points for each tap, and at least `shortest_block`. A longer one
/// repeats less of the input, but leaves the CPU's first-level cache.
inline constexpr std::size_t cpu_points_per_tap = 3;
inline constexpr std::size_t gpu_points_per_tap = 5;
inline constexpr std::size_t shortest_block = 1024;
/// Wide items get shorter blocks, down to two points for each tap, to keep a block of all channels within this.
inline constexpr std::size_t block_bytes = std::size_t{8} << 20U;

/// What overlap-save costs on a GPU for each complex point, as a number of `fir`'s real products.
inline constexpr std::size_t gpu_products_per_point = 500;
/// The same three for overlap-save in one kernel.
inline constexpr std::size_t fused_points_per_tap = 4;
inline constexpr std::size_t shortest_fused_block = 2048;
inline constexpr std::size_t fused_products_per_point = 100;
/// With more columns than this, gathering a row from the items doubles that cost, on the CPU too.
inline constexpr std::size_t narrow_columns = 8;

}  // namespace sluice::fft::detail
