#pragma once

// Every size that was chosen for the filters' speed. They decide the order in which an output is summed, so they may
// depend on the filter and the kind of device, and never on a chunk.

#include <algorithm>
#include <cstddef>

#include "filters/polyphase.hpp"

namespace sluice::detail {

/// Measured on an H200.
namespace gpu_filter_tuning {

inline constexpr unsigned threads = 128;
/// Six tiles on a multiprocessor leave a thread 80 registers.
inline constexpr unsigned resident_tiles = 6;
/// A thread's sums in the tiled kernel. 16 floats need 8 loads of 16 bytes for 256 FMAs.
inline constexpr unsigned sum_bytes = 64;
/// The neighbouring values that a tile takes from each row of the input. Eight floats are a sector of memory.
inline constexpr unsigned lanes = 8;
/// Shared memory for the samples before a tile, in cells. A filter that needs more takes several passes.
inline constexpr unsigned halo_cells = 128;
/// A thread's sums in the strided kernel, which share each tap.
inline constexpr unsigned strided_sums = 8;

/// A tile reads the input again for each phase, and writes its outputs a period apart. That pays where each branch has
/// many taps, and where the strided kernel's neighbouring threads would read different sectors.
inline bool prefers_tiles(const polyphase& filter) {
  return filter.period == 1 || filter.advance >= 8 * filter.period ||
         filter.depth() >= filter.advance * std::min<std::size_t>(5 * filter.period, 64);
}

}  // namespace gpu_filter_tuning

namespace cpu_filter_tuning {

/// Sums, taps and one vector of samples fill the 16 vector registers of AVX2.
inline constexpr int sums = 10;
inline constexpr int taps_at_once = 4;
/// Dot products that share each vector of taps. Each has two sums, and eight sums hide an FMA's latency.
inline constexpr int dot_products = 4;
/// A piece is what a thread does between looks at the stop token: some milliseconds, on data that stays in L2.
inline constexpr std::size_t piece_products = std::size_t{1} << 26U;
inline constexpr std::size_t piece_values = std::size_t{1} << 15U;

}  // namespace cpu_filter_tuning
}  // namespace sluice::detail
