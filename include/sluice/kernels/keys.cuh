#pragma once

// The keyed stages on a GPU, which sorts a chunk's items by group and scans them with a restart at each group. Only the
// last steps of that wait for the state.

#include "sluice/kernels/fold.cuh"
#include "sluice/kernels/key_groups.hpp"

namespace sluice::detail {

/// A sorted row's value, or what it is computed from.
template <class T>
struct sorted_value {
  T value;
  bool starts_group;
};

template <class Evaluator>
struct sorted_source {
  using fetched = sorted_value<typename reader<Evaluator>::fetched_one>;

  const std::uint32_t* labels;
  const std::uint32_t* order;
  reader<Evaluator> from;

  __device__ fetched fetch(std::size_t first, std::size_t column, std::uint32_t further_rows) const {
    const std::size_t row = first + further_rows;
    const bool starts = (row == 0) | (labels[row] != labels[row == 0 ? 0 : row - 1]);
    return {from.fetch_one(std::size_t{order[row]} * from.width() + column), starts};
  }
  __device__ sorted_value<typename Evaluator::value_type> element(const fetched& loaded) const {
    return {from.value_of(loaded.value), loaded.starts_group};
  }
};

template <keyed_result Kind, class Reducer>
struct keyed_fold {
  using total = accumulator_t<Reducer>;
  using value = group_total<total>;

  // The first three are the `keyed_arguments`.
  key_groups groups;
  total* aside;
  keyed_output_t<Kind, result_t<Reducer>>* out;
  Reducer reducer;

  __device__ value identity() const { return {reducer.identity(), 0, false}; }
  __device__ value combine(const value& earlier, const value& later) const {
    if (later.restarts) return later;
    return {reducer.combine(earlier.total, later.total), earlier.length + later.length, earlier.restarts};
  }
  template <class T>
  __device__ value add(const value& before, const sorted_value<T>& row, std::size_t) const {
    return combine(before, {reducer.lift(row.value), 1, row.starts_group});
  }
  __device__ void carry(std::size_t, const value&, const value&) const {}

  __device__ void store(std::size_t row, std::size_t column, const value&, const value& group) const {
    const bool ends = groups.ends_group(row);
    if (ends || Kind == keyed_result::running) store_total(row, column, group, ends);
  }
  /// Out of line, as each row of an unrolled tile would have a copy.
  __device__ __noinline__ void store_total(std::size_t row, std::size_t column, const value group, bool ends) const {
    if (ends && column == 0) groups.check_room(row);
    const std::uint32_t number = groups.number_of(row);
    std::uint32_t entry_id = number;
    if constexpr (Kind == keyed_result::periods) {
      if (number < groups.numbering->closed) return close(row, column, number, group);
      entry_id -= groups.numbering->closed;
    }
    if (entry_id >= table().capacity()) return;
    if (ends && column == 0 && !table().is_direct()) table().counts()[entry_id] += group.length;
    const total all = reducer.combine(kept(entry_id, column), group.total);
    if constexpr (Kind == keyed_result::running) {
      out[groups.order[row] * table().columns() + column] = reducer.finish(all);
      if (ends) aside_for(row, entry_id, column) = all;
    } else {
      kept(entry_id, column) = all;
    }
  }

  /// The work of a kernel for each cell: before the numbering for periods, and else after the scan.
  __device__ void for_cells(std::size_t first, std::size_t step) const {
    const std::size_t columns = table().columns();
    if constexpr (Kind == keyed_result::running) {
      for (std::size_t cell = first; cell < groups.chunk.items.get().count * columns; cell += step) {
        const std::size_t row = cell / columns;
        if (!groups.ends_group(row) || groups.number_of(row) >= table().capacity()) continue;
        kept(groups.number_of(row), cell % columns) = aside_for(row, groups.number_of(row), cell % columns);
      }
    } else if constexpr (Kind == keyed_result::periods) {
      if (!groups.numbering->closes) return;
      for (std::size_t slot = first; slot < table().index_size(); slot += step)
        table().index()[slot] = key_table::no_entry;
      for (std::size_t cell = first; cell < table().head().used * columns; cell += step) {
        give_total(reducer, groups.chunk, cell, out);
        aside[cell] = kept(0, cell);
        kept(0, cell) = reducer.identity();
      }
    } else {
      for (std::size_t cell = first; cell < table().capacity() * columns; cell += step) {
        give_total(reducer, groups.chunk, cell, out);
      }
    }
  }

  __device__ const key_table& table() const { return groups.chunk.table; }
  __device__ total& kept(std::uint32_t entry_id, std::size_t column) const {
    return table().template totals<total>()[entry_id * table().columns() + column];
  }
  __device__ total& aside_for(std::size_t row, std::uint32_t entry_id, std::size_t column) const {
    return aside[(table().capacity() <= groups.chunk.items.known.count ? entry_id : row) * table().columns() + column];
  }
  /// A group's record. If its key had an entry, the record is there already, without this chunk's items.
  __device__ void close(std::size_t row, std::size_t column, std::uint32_t number, const value& group) const {
    const std::size_t cell = number * table().columns() + column;
    const bool continues = number < groups.numbering->before.used;
    const std::uint32_t item = groups.order[row];
    out[cell] = {table().start_of_period(groups.chunk.times[item]), groups.chunk.keys[item],
                 (continues ? out[cell].count : 0) + group.length,
                 reducer.finish(continues ? reducer.combine(aside[cell], group.total) : group.total)};
  }
};

}  // namespace sluice::detail
