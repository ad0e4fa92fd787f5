#pragma once

// Every size that was chosen for the speed of maps, folds, histograms, searches and keys. They decide how values are
// grouped, and so the rounding of floating-point totals, but no exact result.

#include "sluice/kernels/pack.hpp"

namespace sluice::detail {

inline constexpr unsigned warp_threads = 32;
inline constexpr unsigned block_threads = 256;  ///< Of maps and gathers.

/// Measured on an H200, whose 132 multiprocessors hold 270,336 threads.
namespace gpu_fold_tuning {

inline constexpr unsigned threads = 128;
/// What a thread of a block's tile loads before it uses the first, in bytes and in values.
inline constexpr std::size_t tile_bytes = 96;
inline constexpr std::size_t reduce_tile_values = 23;
inline constexpr std::size_t scan_tile_values = 7;
/// The same for a thread that works alone.
inline constexpr std::size_t batch_bytes = 32;
inline constexpr std::size_t most_batch_values = 8;
/// The same where it loads a single column in words.
inline constexpr std::size_t packs_bytes = 64;
inline constexpr std::size_t packs_values = 16;
/// A lane that reduces a short single column takes at least so many rows, in multiples of a word of floats.
inline constexpr std::size_t least_lane_rows = 32;
inline constexpr std::size_t lane_granule = 4;
/// Loops over a larger accumulator stay rolled, since it would not stay in registers anyway.
inline constexpr std::size_t most_unrolled_bytes = 64;

/// From this many columns on, neighbouring threads that take neighbouring columns use whole sectors of memory.
inline constexpr std::size_t sector_columns = 8;
/// Blocks, which read their column with a stride, are still faster on long groups of fewer columns than this.
inline constexpr std::size_t wide_columns = 24;
/// The rows of a narrow group from which a warp takes it, and from which blocks do.
inline constexpr std::size_t warp_rows = 32;
inline constexpr std::size_t block_rows = 1024;
/// A block takes a stretch of at least this many rows.
inline constexpr std::size_t reduce_part_rows = 2048;
inline constexpr std::size_t scan_part_rows = 896;
/// From this many columns and rows on, a thread of a reduction takes neighbouring columns and loads them in words.
inline constexpr std::size_t packed_columns = 256;
inline constexpr std::size_t packed_rows = 16;
/// The values that it then has in flight, and the most columns that it takes.
inline constexpr unsigned packed_batch_values = 32;
SLUICE_FN constexpr unsigned columns_per_thread(std::size_t widest_operand_bytes, std::size_t total_bytes) {
  return least_of(values_per_word(widest_operand_bytes), least_of(values_per_word(divide_up(total_bytes, 4)), 8U));
}
/// Groups are cut into parts until there are this many blocks, or threads. More would not all run at once.
inline constexpr std::size_t enough_blocks = 1024;
inline constexpr std::size_t enough_threads = std::size_t{1} << 18U;
/// A thread's part has at least this many rows, and one warp combines all the parts of a column.
inline constexpr std::size_t least_thread_rows = 16;
inline constexpr std::size_t most_thread_parts = 8192;

/// A search gives each warp a stretch of the chunk, and one block adds up their counts.
inline constexpr std::size_t most_search_warps = 8192;
inline constexpr unsigned search_batch = 8;

/// The sort of keys has a thread for each digit, and each of its blocks reads the counts of all.
inline constexpr unsigned digit_bits = 9;
inline constexpr int sort_tile_values = 4;
inline constexpr std::size_t most_sort_blocks = 128;
/// A chunk's keys enter its hash table in slices of at least so many, and the table has room for one beyond the
/// capacity.
inline constexpr std::size_t least_slice_keys = std::size_t{1} << 21U;
inline constexpr std::size_t most_key_slices = 4;
/// The groups whose totals a block keeps in shared memory until it ends.
inline constexpr unsigned block_groups = 128;

inline constexpr unsigned histogram_threads = 512;
inline constexpr unsigned histogram_batch = 8;
inline constexpr std::size_t most_histogram_blocks = 1584;  ///< Whole waves on 132 multiprocessors, at 1 to 4 each.
inline constexpr std::size_t most_shared_counters = 12287;
/// A block ends with an atomic addition for each of its counters, so it takes this many values for each.
inline constexpr std::size_t values_per_shared_counter = 4;

}  // namespace gpu_fold_tuning

namespace cpu_fold_tuning {

/// Fused maps are evaluated into a block of this size, which stays in L1. The stop token is read between blocks.
inline constexpr std::size_t block_bytes = 8192;
/// Stretches of one column that are folded side by side, to hide the latency of `combine`.
inline constexpr std::size_t chains = 4;
/// The totals that a reducer that commutes keeps side by side: six vectors, which any usual number of channels divides.
inline constexpr std::size_t lanes_bytes = 192;
/// From this many columns on, the vectors run along a row.
inline constexpr std::size_t wide_columns = 8;
/// Rows that are then folded for each load and store of the totals.
inline constexpr std::size_t rows_at_once = 4;
/// A chunk of fewer rows is folded straight into the state, and needs no scratch memory. Chunks do that one at a
/// time, with their fused maps, so it would limit many cores as soon as it took much longer than adding a row of
/// totals.
inline constexpr std::size_t least_rows_for_scratch = 4;

}  // namespace cpu_fold_tuning

/// How many values of type T fit in `Bytes`, from 1 to `Most`.
template <class T, std::size_t Bytes, std::size_t Most = Bytes>
inline constexpr std::size_t values_in = sizeof(T) > Bytes ? 1 : least_of(Bytes / sizeof(T), Most);

}  // namespace sluice::detail
