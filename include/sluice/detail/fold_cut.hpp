#pragma once

// How a fold sees a chunk, and how the GPU's threads share it.

#include <cstdint>

#include "sluice/detail/fold_tuning.hpp"
#include "sluice/device/call.hpp"

namespace sluice::detail {

template <class T>
SLUICE_FN constexpr T least_of(T a, T b) {
  return b < a ? b : a;
}

SLUICE_FN constexpr std::size_t divide_up(std::size_t count, std::size_t size) { return (count + size - 1) / size; }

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

/// Who folds a cell, which is one column of one part of a group.
enum class fold_team : std::uint8_t { thread, warp, block };

/// How a matrix is cut for the GPU.
struct fold_cut {
  fold_matrix matrix;
  fold_team team = fold_team::thread;
  std::size_t parts = 1;  ///< Of each group.

  /// Blocks alone, for a fold that has one column and one group.
  static fold_cut for_blocks(const fold_matrix& matrix, std::size_t tile_rows) {
    const std::size_t wanted = divide_up(gpu_fold_tuning::enough_blocks, series(matrix));
    return {matrix, fold_team::block, std::clamp<std::size_t>(divide_up(group_length(matrix), tile_rows), 1, wanted)};
  }

  static fold_cut choose(const fold_matrix& matrix, std::size_t tile_rows) {
    using namespace gpu_fold_tuning;
    const std::size_t length = group_length(matrix);
    if (matrix.columns < wide_columns && length >= block_rows) return for_blocks(matrix, tile_rows);
    if (matrix.columns >= sector_columns) {
      const std::size_t parts = std::min(enough_threads / series(matrix), thread_parts(matrix));
      return {matrix, fold_team::thread, std::max<std::size_t>(parts, 1)};
    }
    return {matrix, length >= warp_rows ? fold_team::warp : fold_team::thread};
  }

  /// The most totals of parts that `choose` leads to, for this many rows or fewer and with any lead-in.
  static std::size_t most_stored_totals(fold_matrix matrix) {
    using namespace gpu_fold_tuning;
    if (matrix.ends_open && matrix.group_rows != fold_matrix::endless) matrix.lead_in = matrix.group_rows - 1;
    const bool by_blocks = matrix.columns < wide_columns && group_length(matrix) >= block_rows;
    const bool by_threads =
        matrix.columns >= sector_columns && thread_parts(matrix) > 1 && 2 * matrix.columns <= enough_threads;
    return std::max(by_blocks ? series(matrix) + enough_blocks : 0,
                    by_threads ? std::min(enough_threads, series(matrix) * thread_parts(matrix)) : 0);
  }

  /// Whether the parts' totals go to scratch memory, for a second kernel to combine. If not, one kernel does all.
  [[nodiscard]] bool stores_totals() const { return team == fold_team::block || parts > 1; }
  [[nodiscard]] std::size_t most_cells() const { return series(matrix) * parts; }

  /// The stored totals as a matrix of their own, with a row for each part.
  [[nodiscard]] fold_cut of_totals() const {
    fold_matrix totals{{{0, matrix.groups(matrix.most_rows())}}, matrix.columns, parts, parts, 0, false};
    if (!matrix.ends_open) {
      totals.items = matrix.items;
      totals.rows_per_item = matrix.rows_per_item / matrix.group_rows * parts;
    }
    return {totals, parts >= gpu_fold_tuning::warp_rows ? fold_team::warp : fold_team::thread};
  }

 private:
  static std::size_t group_length(const fold_matrix& matrix) { return std::min(matrix.group_rows, matrix.most_rows()); }
  static std::size_t series(const fold_matrix& matrix) {
    return std::max<std::size_t>(matrix.groups(matrix.most_rows()), 1) * matrix.columns;
  }
  static std::size_t thread_parts(const fold_matrix& matrix) {
    return std::min(group_length(matrix) / gpu_fold_tuning::least_thread_rows, gpu_fold_tuning::most_thread_parts);
  }
};

/// Room for a value that needs no default constructor and costs none.
template <class T>
struct uninitialized {
  union {
    T value;
  };

  SLUICE_FN uninitialized() {}  // NOLINT(modernize-use-equals-default)
  SLUICE_FN uninitialized(const T& given) : value(given) {}
};

}  // namespace sluice::detail
