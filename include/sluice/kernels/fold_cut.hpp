#pragma once

// How a fold sees a chunk, and how the GPU's threads share it.

#include "sluice/kernels/chunk.hpp"
#include "sluice/kernels/tuning.hpp"

namespace sluice::detail {

/// Rows [begin, end).
struct row_range {
  std::size_t begin;
  std::size_t end;

  /// One of `shares` consecutive pieces, which start at multiples of `granule` rows. The last ones may be empty.
  [[nodiscard]] SLUICE_FN row_range share(std::size_t index, std::size_t shares, std::size_t granule = 1) const {
    const std::size_t size = divide_up(end - begin, shares * granule) * granule;
    return {least_of(begin + index * size, end), least_of(begin + (index + 1) * size, end)};
  }
};

/// A chunk as a matrix in row order, whose rows come in groups. Each column of each group is folded on its own.
struct fold_matrix {
  static constexpr std::size_t endless = std::size_t{1} << 62U;

  extent_ref items;
  std::size_t columns = 1;
  std::size_t rows_per_item = 1;
  std::size_t group_rows = endless;
  std::size_t lead_in = 0;  ///< Rows of the first group that came before the chunk.
  bool ends_open = true;    ///< After the whole groups comes one that is not, and may be empty.

  [[nodiscard]] SLUICE_FN std::size_t rows() const { return items.get().count * rows_per_item; }
  /// For the host, to which a count of records is only an upper bound.
  [[nodiscard]] std::size_t most_rows() const { return items.known.count * rows_per_item; }
  [[nodiscard]] SLUICE_FN std::size_t groups(std::size_t of_rows) const {
    return (lead_in + of_rows) / group_rows + (ends_open ? 1 : 0);
  }
  [[nodiscard]] SLUICE_FN row_range group(std::size_t index, std::size_t of_rows) const {
    return {index == 0 ? 0 : index * group_rows - lead_in, least_of((index + 1) * group_rows - lead_in, of_rows)};
  }
};

/// Who folds a cell, which is one column of one part of a group. A `packed` block takes neighbouring cells at once,
/// and so does the team of a `transform`.
enum class fold_team : std::uint8_t { lanes, block, packed, transform };

/// How a matrix is cut for the GPU, and what one kernel does with it.
struct fold_launch {
  fold_matrix matrix;
  fold_team team = fold_team::lanes;
  std::size_t parts = 1;  ///< Of each group.
  unsigned lanes = 1;     ///< In a team of those: a power of two up to a warp, and for a scan 1 or a warp.
  row_range groups{0, fold_matrix::endless};
  void* totals = nullptr;           ///< One for each cell: a reduction's results, or a scan's seeds.
  void* totals_of_parts = nullptr;  ///< For the kernels that fold those in their turn.
  bool carries = false;             ///< A cell is a whole column and its seed is the state, which moves on.
};

/// The places in a fold's list of kernels.
enum fold_kernel : unsigned {
  reduce_tiles,
  reduce_rows,
  reduce_packed,
  reduce_totals,
  scan_tiles,
  scan_rows,
  scan_totals,
  visit_cells,
};

// Sets of those, with a bit for each.
inline constexpr unsigned reduction_kernels =
    1U << reduce_tiles | 1U << reduce_rows | 1U << reduce_packed | 1U << reduce_totals;
inline constexpr unsigned one_column_scan_kernels = 1U << reduce_tiles | 1U << scan_tiles | 1U << scan_totals;
inline constexpr unsigned scan_kernels = one_column_scan_kernels | 1U << reduce_rows | 1U << scan_rows;
inline constexpr unsigned keyed_kernels = scan_kernels | 1U << visit_cells;

}  // namespace sluice::detail
