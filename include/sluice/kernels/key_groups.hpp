#pragma once

// How a GPU brings together a chunk's items of one key and period, which are a group. It sorts the items' indices by
// group, stably, so that a segmented scan can fold every group in order however unequal they are.

#include "sluice/kernels/key_table.hpp"

namespace sluice::detail {

/// Groups are numbered in order of appearance, after the entries that the table had before the chunk. Those below
/// `closed` become records, and the rest are the table's entries after it.
struct group_numbering {
  key_table::header before;
  std::uint32_t closed;
  bool closes;
};

/// A chunk and its groups, which lie at the start of scratch memory.
struct key_groups {
  keyed_chunk chunk;
  group_numbering* numbering;
  std::uint32_t* counters;  ///< For each block of the sort, and then of the numbering.
  std::uint32_t* numbers;   ///< For the first item of each group.
  std::uint32_t* buffers;   ///< Two pairs of labels and indices, between which the sort alternates.
  /// In sorted order: each item's label, which is its key if the table is direct and else its group's first item, and
  /// its index.
  const std::uint32_t* labels;
  const std::uint32_t* order;

  [[nodiscard]] SLUICE_FN bool starts_group(std::size_t row) const {
    return row == 0 || labels[row - 1] != labels[row];
  }
  [[nodiscard]] SLUICE_FN bool ends_group(std::size_t row) const {
    return row + 1 == chunk.items.get().count || labels[row + 1] != labels[row];
  }
  [[nodiscard]] SLUICE_FN std::uint32_t number_of(std::size_t row) const {
    return chunk.table.is_direct() ? labels[row] : numbers[labels[row]];
  }

  /// Raises the fault if the group of this row is one too many for its period.
  SLUICE_FN void check_room(std::size_t row) const {
    const key_table& table = chunk.table;
    std::uint32_t rank = number_of(row);
    if (rank < table.capacity()) return;
    const std::uint32_t first = labels[row];
    const key_table::header& before = numbering->before;
    if (table.has_periods() && (before.used == 0 || !table.in_period(chunk.times[first], before.period_start))) {
      const std::int64_t start = table.start_of_period(chunk.times[first]);
      std::uint32_t opening = 0;
      for (std::uint32_t inside = first; opening < inside;) {
        const std::uint32_t middle = opening + (inside - opening) / 2;
        if (table.in_period(chunk.times[middle], start)) {
          inside = middle;
        } else {
          opening = middle + 1;
        }
      }
      rank -= numbers[opening];
    }
    if (rank >= table.capacity()) chunk.raise(first, key_does_not_fit);
  }
};

struct keyed_arguments {
  key_groups groups;
  void* aside;  ///< Totals in scratch memory.
  void* out;
};

/// The total of sorted rows, since the start of the last group among them.
template <class Total>
struct group_total {
  Total total;
  std::uint32_t length;
  bool restarts;
};

}  // namespace sluice::detail
