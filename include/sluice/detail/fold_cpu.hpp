#pragma once

// Reductions and scans on the CPU. Fused maps are evaluated a block at a time, so these loops are compiled once for
// each reducer, whatever comes before it.

#include <span>
#include <stop_token>

#include "sluice/detail/fold_cut.hpp"
#include "sluice/detail/reader.hpp"
#include "sluice/detail/reducer_traits.hpp"

namespace sluice::detail {

/// Lends a chunk's values, a block at a time. It borrows the reader, and is for one thread.
template <class T>
class value_blocks {
 public:
  static constexpr std::size_t size = values_in<T, cpu_fold_tuning::block_bytes>;

  template <class Evaluator>
  value_blocks(const reader<Evaluator>& from, const call& arguments)
      : from_(&from), stop_(arguments.stop), read_([](const void* any, std::size_t first, std::size_t count, T* room) {
          return static_cast<const reader<Evaluator>*>(any)->values(static_cast<std::ptrdiff_t>(first), count, room);
        }) {}

  /// Values that last until their part of the block, from `offset` on, is used again.
  const T* read(std::size_t first, std::size_t count, std::size_t offset = 0) {
    return read_(from_, first, count, room_.values + offset);
  }
  [[nodiscard]] bool stopped() const { return stop_.stop_requested(); }

 private:
  const void* from_;
  const std::stop_token& stop_;
  const T* (*read_)(const void*, std::size_t, std::size_t, T*);
  pack<T, size> room_;
};

/// Folds `count` values, which lie `step` apart, onto `total`.
template <class Reducer, class T>
accumulator_t<Reducer> fold_column(const Reducer& reducer, accumulator_t<Reducer> total, const T* values,
                                   std::size_t count, std::size_t step) {
  using cpu_fold_tuning::chains;
  std::size_t done = 0;
  if (count >= 4 * chains) {
    if constexpr (requires { reducer.lift_all(std::span<const T>()); }) {
      pack<T, value_blocks<T>::size> together;
      for (std::size_t at = 0; step != 1 && at < count; ++at) together[at] = values[at * step];
      return reducer.combine(total, reducer.lift_all(std::span<const T>(step == 1 ? values : together.values, count)));
    } else if constexpr (sizeof total <= 32) {
      const std::size_t length = count / chains;
      pack<accumulator_t<Reducer>, chains> chain;
      for (std::size_t each = 0; each < chains; ++each) chain[each] = reducer.identity();
      for (std::size_t at = 0; at < length; ++at) {
        for (std::size_t each = 0; each < chains; ++each) {
          chain[each] = folded(reducer, chain[each], values[(each * length + at) * step]);
        }
      }
      for (std::size_t each = 0; each < chains; ++each) total = reducer.combine(total, chain[each]);
      done = length * chains;
    }
  }
  for (; done < count; ++done) total = folded(reducer, total, values[done * step]);
  return total;
}

/// Folds rows of `width` values, which start `step` apart, onto as many totals.
template <class Reducer, class T>
void fold_block(const Reducer reducer, accumulator_t<Reducer>* __restrict totals, const T* values, std::size_t rows,
                std::size_t width, std::size_t step) {
  using cpu_fold_tuning::rows_at_once;
  if (width < cpu_fold_tuning::wide_columns) {
    for (std::size_t at = 0; at < width; ++at) totals[at] = fold_column(reducer, totals[at], values + at, rows, step);
    return;
  }
  for (; rows >= rows_at_once; rows -= rows_at_once, values += rows_at_once * step) {
    for (std::size_t at = 0; at < width; ++at) {
      accumulator_t<Reducer> total = totals[at];
      for (std::size_t row = 0; row < rows_at_once; ++row) total = folded(reducer, total, values[row * step + at]);
      totals[at] = total;
    }
  }
  for (; rows != 0; --rows, values += step) {
    for (std::size_t at = 0; at < width; ++at) totals[at] = folded(reducer, totals[at], values[at]);
  }
}

/// Neighbouring columns, whose totals and values stay in L1 while the rows go by.
template <class Reducer, class T>
struct column_strip {
  static constexpr std::size_t widest = values_in<accumulator_t<Reducer>, cpu_fold_tuning::block_bytes,
                                                  divide_up(value_blocks<T>::size, cpu_fold_tuning::rows_at_once)>;

  std::size_t columns;  ///< Of the matrix.
  std::size_t first;
  std::size_t width;

  column_strip(std::size_t all, std::size_t index)
      : columns(all), first(index * widest), width(std::min(widest, all - first)) {}
  static std::size_t count(std::size_t all) { return divide_up(all, widest); }

  /// Calls `take(values, row, rows, step between rows)` on all the rows, unless the run stops.
  template <class Take>
  void for_blocks(value_blocks<T>& from, std::size_t rows, const Take& take) const {
    const std::size_t at_once = value_blocks<T>::size / width;
    for (std::size_t row = 0; row < rows && !from.stopped(); row += at_once) {
      const std::size_t now = std::min(at_once, rows - row);
      const T* const values = from.read(row * columns + first, width == columns ? now * width : width);
      std::size_t step = width;
      for (std::size_t next = 1; width != columns && next < now; ++next) {
        const T* const more = from.read((row + next) * columns + first, width, next * width);
        if (next == 1) step = static_cast<std::size_t>(more - values);
      }
      take(values, row, now, step);
    }
  }
};

/// Calls `close(group, column, total)` for each group in turn, for the columns of one strip.
template <class Reducer, class T, class Close>
void reduce_strip(const Reducer& reducer, value_blocks<T>& from, const fold_matrix& matrix, std::size_t index,
                  const Close& given) {
  const column_strip<Reducer, T> strip(matrix.columns, index);
  vectorised([&] {
    const Close close = given;  // A copy, so that the compiler knows that no store changes it.
    pack<accumulator_t<Reducer>, column_strip<Reducer, T>::widest> totals;
    std::size_t group = 0;
    std::size_t missing = matrix.group_rows - matrix.lead_in;
    const auto start = [&] { std::fill_n(totals.values, strip.width, reducer.identity()); };
    const auto end = [&] {
      for (std::size_t at = 0; at < strip.width; ++at) close(group, strip.first + at, totals[at]);
    };
    start();
    strip.for_blocks(from, matrix.rows(), [&](const T* values, std::size_t, std::size_t rows, std::size_t step) {
      while (rows != 0) {
        const std::size_t taken = std::min(rows, missing);
        fold_block(reducer, totals.values, values, taken, strip.width, step);
        values += taken * step;
        rows -= taken;
        missing -= taken;
        if (missing != 0) continue;
        end();
        start();
        ++group;
        missing = matrix.group_rows;
      }
    });
    if (matrix.ends_open) end();
  });
}

/// Folds all rows onto `totals`, for the columns of one strip.
template <class Reducer, class T>
void fold_strip(const Reducer& reducer, value_blocks<T>& from, const fold_matrix& matrix, std::size_t index,
                accumulator_t<Reducer>* totals) {
  const column_strip<Reducer, T> strip(matrix.columns, index);
  strip.for_blocks(from, matrix.rows(), [&](const T* values, std::size_t, std::size_t rows, std::size_t step) {
    vectorised([&] { fold_block(reducer, totals + strip.first, values, rows, strip.width, step); });
  });
}

/// Stores the running result of each row, for the columns of one strip, and moves `totals` on.
template <class Reducer, class T>
void scan_strip(const Reducer reducer, value_blocks<T>& from, const fold_matrix& matrix, std::size_t index,
                accumulator_t<Reducer>* all_totals, result_t<Reducer>* all_out) {
  const column_strip<Reducer, T> strip(matrix.columns, index);
  const std::size_t width = strip.width;
  const std::size_t columns = strip.columns;
  vectorised([&] {
    strip.for_blocks(from, matrix.rows(), [&](const T* values, std::size_t row, std::size_t rows, std::size_t step) {
      accumulator_t<Reducer>* __restrict const totals = all_totals + strip.first;
      result_t<Reducer>* __restrict const out = all_out + row * columns + strip.first;
      const Reducer own = reducer;
      if (width >= cpu_fold_tuning::wide_columns) {
        for (std::size_t each = 0; each < rows; ++each) {
          for (std::size_t at = 0; at < width; ++at) {
            totals[at] = folded(own, totals[at], values[each * step + at]);
            out[each * columns + at] = own.finish(totals[at]);
          }
        }
        return;
      }
      for (std::size_t column = 0; column < width; ++column) {
        accumulator_t<Reducer> total = totals[column];
        for (std::size_t each = 0; each < rows; ++each) {
          total = folded(own, total, values[each * step + column]);
          out[each * columns + column] = own.finish(total);
        }
        totals[column] = total;
      }
    });
  });
}

/// Calls `body(values, strip)` for each strip of a matrix, on several cores if the call allows.
template <class Reducer, class Evaluator, class Body>
void for_strips(const reader<Evaluator>& from, const call& arguments, std::size_t columns, const Body& body) {
  using T = typename Evaluator::value_type;
  constexpr std::size_t strips_per_thread = 16;
  spread_over(arguments, column_strip<Reducer, T>::count(columns), strips_per_thread,
              [&](std::size_t begin, std::size_t end) {
                value_blocks<T> values(from, arguments);
                for (std::size_t strip = begin; strip < end; ++strip) body(values, strip);
              });
}

}  // namespace sluice::detail
