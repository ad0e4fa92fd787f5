#pragma once

// Every size that was chosen for the filters' speed. They decide the order in which an output is summed, so they may
// depend on the filter and the kind of device, and never on a chunk.

#include <cstddef>

namespace sluice::detail {

/// Measured on an H100.
struct gpu_filter_tuning {
  static constexpr unsigned most_threads = 256;
  /// A thread's sums in the tiled kernel. 16 floats need 8 loads of 16 bytes for 256 FMAs.
  static constexpr unsigned sum_bytes = 64;
  /// A thread's sums in the strided kernel, which share each tap.
  static constexpr unsigned strided_sums = 8;

  unsigned threads = most_threads;
  /// The neighbouring values that a tile takes from each row of the input.
  unsigned lanes = 16;
  /// Shared memory for the samples before a tile, in cells. A filter that needs more takes several passes.
  unsigned halo_cells = 128;
  /// A filter with several phases is tiled if it has this many taps for each item that a period advances by.
  unsigned tiled_from_taps = 16;
};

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
