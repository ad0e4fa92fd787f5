#pragma once

// A gather on the CPU. Its inner loop runs where the function's reads are likeliest to lie side by side, so that the
// compiler can vectorise it.

#include <memory>

#include "sluice/flow/views.hpp"
#include "sluice/kernels/gather_plan.hpp"
#include "sluice/kernels/pack.hpp"
#include "sluice/plan/dims.hpp"

namespace sluice::detail {

/// Sets `out[k] = value(k, false)`. It is a function of its own because only so does GCC trust that the stores change
/// nothing that `value` reads.
template <class Out, class Value>
SLUICE_DETAIL_WIDE_VECTORS void fill_in_vectors(Out* __restrict out, int count, const Value& given) {
  Value value = given;  // GCC would not keep a const copy in registers.
  for (int each = 0; each < count; ++each) out[each] = value(each, false);
}

inline bool takes_vectors(const call& arguments) { return !arguments.checks_reads && has_wide_vectors(); }

/// Sets `out[k] = value(k, checks)`.
template <class Out, class Value>
void fill_values(const call& arguments, Out* out, int count, const Value& value) {
  if (takes_vectors(arguments)) return fill_in_vectors(out, count, value);
  for (int each = 0; each < count; ++each) out[each] = value(each, arguments.checks_reads);
}

/// Room for values of any type, which start unset.
template <class T>
std::unique_ptr<pack<T, 1>[]> unset_values(std::size_t count) {
  return std::unique_ptr<pack<T, 1>[]>(new pack<T, 1>[count]);
}

/// Writes the columns of a matrix one after another.
void copy_transposed(const void* from, std::size_t value_bytes, std::size_t rows, std::size_t columns, void* to);

/// One column of consecutive outputs that start `hop` items apart. `Dense` says that items are one value apart.
template <bool Dense, class T, class Body>
struct gather_column {
  Body body;
  gather_index start;
  std::int64_t item;
  std::int64_t hop;
  item_values<T> first;

  auto operator()(int each, bool checks) const {
    gather_index index = start;
    index.position += each;
    const std::int64_t items = Dense ? each : each * hop;
    const int pitch = Dense ? 1 : first.pitch;
    return body(index, item + items, {first.values + items * pitch, pitch, Dense ? first.step : 1}, checks);
  }
};

/// One row along the output's last axis. The loop vectorises only if the compiler knows which axis that is, so the
/// usual ones are given as `Axis`, and the others as `dims::most`.
template <unsigned Axis, class T, class Body>
struct gather_row {
  Body body;
  gather_index start;
  unsigned last_axis;
  std::int64_t item;
  const T* values;
  int pitch;

  auto operator()(int each, bool checks) const {
    const auto at = [&](unsigned axis) { return axis == (Axis < dims::most ? Axis : last_axis) ? each : start[axis]; };
    gather_index index{start.position, start.column + each, {at(0), at(1), at(2), at(3)}, start.items};
    return body(index, item, {values, pitch}, checks);
  }
};

/// Offsets that come from a table differ from column to column, but not from item to item. So the items are
/// transposed, and the loop runs along time. `values` points to the item of output `begin`.
template <class Out, class T, class Body>
void gather_along_time(const gather_chunk& chunk, const Body& body, std::int64_t begin, std::int64_t end,
                       const T* values, Out* out) {
  const gather_plan& plan = chunk.plan;
  const std::size_t outputs = end - begin;
  const std::size_t items = plan.items_read_by(outputs);
  const std::size_t in_width = plan.in_width.divisor();
  const std::size_t out_width = plan.out_width.divisor();
  const auto given = unset_values<T>(items * in_width);
  const auto results = unset_values<Out>(outputs * out_width);
  copy_transposed(values + plan.range.first * static_cast<std::ptrdiff_t>(in_width), sizeof(T), items, in_width,
                  given.get());
  const std::int64_t item = chunk.item_of(begin);
  const item_values<T> first{given[0].values - plan.range.first, 1, static_cast<int>(items)};
  for (std::uint32_t column = 0; column < out_width; ++column) {
    fill_in_vectors(results[column * outputs].values, static_cast<int>(outputs),
                    gather_column<true, T, Body>{body, chunk.index_of(begin, item, column), item, 1, first});
  }
  copy_transposed(results.get(), sizeof(Out), out_width, outputs, out + begin * out_width);
}

template <class Out, class T, class Body>
void gather_on_cpu(const call& arguments, const gather_chunk& chunk, const Body& body, std::int64_t begin,
                   std::int64_t end, const T* values, std::int64_t first_item, Out* out) {
  const gather_plan& plan = chunk.plan;
  const int pitch = plan.in_axes.values[0];
  const std::uint32_t width = plan.out_width.divisor();
  const unsigned last_axis = plan.out_rank == 0 ? 0 : plan.out_rank - 1;
  const auto length = static_cast<int>(plan.out_sizes[last_axis].divisor());
  const auto values_of = [&](std::int64_t item) { return values + (item - first_item) * pitch; };
  const auto by_rows = [&]<unsigned Axis>(std::integral_constant<unsigned, Axis>) {
    gather_row<Axis, T, Body> row{body, {}, last_axis, 0, nullptr, pitch};
    for (std::int64_t output = begin; output < end; ++output) {
      row.item = chunk.item_of(output);
      row.values = values_of(row.item);
      for (std::uint32_t column = 0; column < width; column += length) {
        row.start = chunk.index_of(output, row.item, column);
        Out* const to = out + output * width + column;
        if constexpr (Axis < dims::most) {
          fill_in_vectors(to, length, row);
        } else {
          for (int each = 0; each < length; ++each) to[each] = row(each, arguments.checks_reads);
        }
      }
    }
  };
  if (takes_vectors(arguments)) {
    const std::int64_t item = chunk.item_of(begin);
    if constexpr (Body::reads_tables_alone) {
      if (plan.pays_along_time(end - begin)) return gather_along_time(chunk, body, begin, end, values_of(item), out);
    }
    if (width == 1 && plan.rate.out == 1 && !plan.shortens) {
      const auto hop = static_cast<std::int64_t>(plan.rate.in);
      return fill_in_vectors(
          out + begin, static_cast<int>(end - begin),
          gather_column<false, T, Body>{body, chunk.index_of(begin, item, 0), item, hop, {values_of(item), pitch}});
    }
    if (last_axis == 0) return by_rows(std::integral_constant<unsigned, 0>());
    if (last_axis == 1) return by_rows(std::integral_constant<unsigned, 1>());
    if (last_axis == 2) return by_rows(std::integral_constant<unsigned, 2>());
  }
  by_rows(std::integral_constant<unsigned, dims::most>());
}

}  // namespace sluice::detail
