#pragma once

// A keyed stage's totals and outputs, and its CPU code, which takes the items in order in the state's phase.

#include "sluice/detail/fold_cpu.hpp"
#include "sluice/detail/key_table.hpp"
#include "sluice/flow/keyed.hpp"

namespace sluice::detail {

/// What a keyed stage gives.
enum class keyed_result : std::uint8_t { running, by_key, entries, periods };

template <keyed_result Kind, class Result>
using keyed_output_t =
    std::conditional_t<Kind == keyed_result::entries, keyed<Result>,
                       std::conditional_t<Kind == keyed_result::periods, keyed_period<Result>, Result>>;

/// Writes a total of the table, which is one column of an entry, as an output.
template <class Reducer, class Out>
SLUICE_FN void give_total(const Reducer& reducer, const keyed_chunk& chunk, std::size_t cell, Out* out) {
  const key_table& table = chunk.table;
  const std::size_t entry_id = cell / table.columns();
  const result_t<Reducer> total = reducer.finish(table.totals<accumulator_t<Reducer>>()[cell]);
  if constexpr (std::is_same_v<Out, result_t<Reducer>>) {
    out[cell] = total;
  } else if constexpr (std::is_same_v<Out, keyed<result_t<Reducer>>>) {
    out[cell] = {table.keys()[entry_id], table.counts()[entry_id], total};
    if (cell == 0 && table.head().overflow != UINT64_MAX) chunk.fault.raise(table.head().overflow, key_does_not_fit);
  } else {
    out[cell] = {table.head().period_start, table.keys()[entry_id], table.counts()[entry_id], total};
  }
}

/// Folds `count` items from `first` on onto their entries' totals. With `Running` it stores each new result.
template <bool Running, class Reducer, class T, class Out>
void fold_items_by_key(const Reducer& given, const key_table& table, value_blocks<T>& from, std::size_t first,
                       std::size_t count, const std::uint32_t* entries, Out* out) {
  constexpr std::size_t block = value_blocks<T>::size;
  vectorised([&] {
    const Reducer reducer = given;
    const std::size_t columns = table.columns();
    auto* const totals = table.totals<accumulator_t<Reducer>>();
    const auto add = [&](accumulator_t<Reducer>& total, const T& value, [[maybe_unused]] std::size_t index) {
      total = folded(reducer, total, value);
      if constexpr (Running) out[index] = reducer.finish(total);
    };
    if (columns == 1) {
      const T* const values = from.read(first, count);
      for (std::size_t at = 0; at < count; ++at) add(totals[entries[at]], values[at], first + at);
      return;
    }
    for (std::size_t item = 0; item < count; ++item) {
      for (std::size_t column = 0; column < columns && !from.stopped(); column += block) {
        const std::size_t index = (first + item) * columns + column;
        const std::size_t width = std::min(block, columns - column);
        const T* const values = from.read(index, width);
        accumulator_t<Reducer>* const row = totals + entries[item] * columns + column;
        for (std::size_t at = 0; at < width; ++at) add(row[at], values[at], index + at);
      }
    }
  });
}

template <keyed_result Kind, class Reducer, class T, class Out>
void keyed_on_cpu(const Reducer& reducer, const keyed_chunk& chunk, value_blocks<T>& from, bool summarizes, Out* out) {
  const key_table& table = chunk.table;
  std::size_t closed = 0;
  const auto close_period = [&] {
    for (std::size_t cell = 0; cell < table.head().used * table.columns(); ++cell) {
      give_total(reducer, chunk, cell, out + closed * table.columns());
      table.totals<accumulator_t<Reducer>>()[cell] = reducer.identity();
    }
    closed += table.head().used;
    clear_entries(table);
  };
  std::uint32_t entries[value_blocks<T>::size];
  const std::size_t items = chunk.items.get().count;
  for (std::size_t first = 0; first < items && !from.stopped();) {
    const std::size_t wanted = std::min(std::size(entries), items - first);
    const assigned_entries got = assign_entries(chunk, first, wanted, entries);
    fold_items_by_key<Kind == keyed_result::running>(reducer, table, from, first, got.count, entries, out);
    first += got.count;
    if (got.failed) break;
    if (Kind == keyed_result::periods && got.count != wanted) close_period();
  }
  if constexpr (Kind == keyed_result::periods) {
    if (chunk.last) close_period();
    *chunk.records = {table.head().records, closed};
    table.head().records += closed;
  } else if constexpr (Kind != keyed_result::running) {
    for (std::size_t cell = 0; summarizes && cell < table.capacity() * table.columns(); ++cell) {
      give_total(reducer, chunk, cell, out);
    }
  }
}

}  // namespace sluice::detail
