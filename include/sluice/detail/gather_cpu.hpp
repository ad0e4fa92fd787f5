#pragma once

// A gather on the CPU. Its inner loop runs where the function's reads are likeliest to lie side by side, so that the
// compiler can vectorise it.

#include <memory>

#include "sluice/detail/gather_plan.hpp"
#include "sluice/detail/reader.hpp"

namespace sluice::detail {

/// Calls `loop(checks)`. Where it can be fast, `checks` is a constant.
template <class Loop>
void checked_or_vectorised(const call& arguments, const Loop& loop) {
  if (arguments.checks_reads || !has_wide_vectors()) return loop(arguments.checks_reads);
  with_wide_vectors([&] { loop(false); });
}

/// Room for values of any type, which start unset.
template <class T>
std::unique_ptr<pack<T, 1>[]> unset_values(std::size_t count) {
  return std::unique_ptr<pack<T, 1>[]>(new pack<T, 1>[count]);
}

/// Calls `work(begin, end, values, item)` on all of a chunk's outputs, where `values` points to that item of the first
/// operand, and the others that those outputs read lie around it.
template <class Evaluator, class Work>
void for_each_tile_on_cpu(const call& arguments, const gather_chunk& chunk, const reader<Evaluator>& from,
                          const Work& work) {
  using T = typename Evaluator::value_type;
  const gather_plan& plan = chunk.plan;
  const std::size_t outputs = chunk.out.get().count;
  if constexpr (reader<Evaluator>::stored) {
    spread_over(arguments, outputs, plan.cpu_piece_items(),
                [&](std::size_t begin, std::size_t end) { work(begin, end, from.data(), 0); });
  } else {
    spread_over(arguments, outputs, plan.most_tile_items, [&](std::int64_t begin, std::int64_t end) {
      const std::int64_t item = chunk.item_of(begin) + plan.range.first;
      const std::ptrdiff_t first = item * from.width();
      const std::ptrdiff_t last = (chunk.item_of(end - 1) + plan.range.last + 1) * from.width();
      const auto room = unset_values<T>(last - first);
      T* const tile = room[0].values;
      from.copy_or_zero(first, last - first, tile);
      work(begin, end, tile, item);
    });
  }
}

/// One column of consecutive outputs that start `hop` items apart.
template <class Out, class T, class Body>
void gather_column(const Body body, gather_index index, std::int64_t count, std::int64_t first_item, std::int64_t hop,
                   const item_values<T> first, Out* __restrict out) {
  for (std::int64_t each = 0; each < count; ++each, ++index.position) {
    out[each] =
        body(index, first_item + each * hop, {first.values + each * hop * first.pitch, first.pitch, first.step}, false);
  }
}

/// One row along the output's last axis. The loop vectorises only if the compiler knows which axis that is, so the
/// usual ones are given as `Axis`, and the others as `dims::most`.
template <unsigned Axis, class Out, class T, class Body>
void gather_row(const Body body, bool checks, const gather_index start, unsigned last_axis, int length,
                std::int64_t item, const item_values<T> first, Out* __restrict row) {
  for (int each = 0; each < length; ++each) {
    gather_index index = start;
    index.column += each;
    for (unsigned axis = 0; axis < dims::most; ++axis) {
      if (axis == (Axis < dims::most ? Axis : last_axis)) index.coordinates[axis] = each;
    }
    row[each] = body(index, item, first, checks);
  }
}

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
  with_wide_vectors([&] {
    for (std::uint32_t column = 0; column < out_width; ++column) {
      gather_column<Out, T>(body, chunk.index_of(begin, item, column), end - begin, item, 1,
                            {given[0].values - plan.range.first, 1, static_cast<int>(items)},
                            results[column * outputs].values);
    }
  });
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
  const auto values_of = [&](std::int64_t item) { return item_values<T>{values + (item - first_item) * pitch, pitch}; };
  const auto by_rows = [&]<unsigned Axis>(std::integral_constant<unsigned, Axis>, bool checks) {
    for (std::int64_t output = begin; output < end; ++output) {
      const std::int64_t item = chunk.item_of(output);
      for (std::uint32_t column = 0; column < width; column += length) {
        gather_row<Axis>(body, checks, chunk.index_of(output, item, column), last_axis, length, item, values_of(item),
                         out + output * width + column);
      }
    }
  };
  if (arguments.checks_reads || !has_wide_vectors() || last_axis > 2) {
    return by_rows(std::integral_constant<unsigned, dims::most>(), arguments.checks_reads);
  }
  const std::int64_t item = chunk.item_of(begin);
  if constexpr (Body::reads_tables_alone) {
    if (plan.pays_along_time(end - begin))
      return gather_along_time(chunk, body, begin, end, values_of(item).values, out);
  }
  with_wide_vectors([&] {
    if (width == 1 && plan.rate.out == 1 && !plan.shortens) {
      gather_column(body, chunk.index_of(begin, item, 0), end - begin, item, static_cast<std::int64_t>(plan.rate.in),
                    values_of(item), out + begin);
    } else if (last_axis == 0) {
      by_rows(std::integral_constant<unsigned, 0>(), false);
    } else if (last_axis == 1) {
      by_rows(std::integral_constant<unsigned, 1>(), false);
    } else {
      by_rows(std::integral_constant<unsigned, 2>(), false);
    }
  });
}

}  // namespace sluice::detail
