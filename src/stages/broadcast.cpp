#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "sluice/detail/cpu_loops.hpp"
#include "sluice/detail/stage_input.hpp"
#include "sluice/error.hpp"

namespace sluice::detail {
namespace {

const dims& dims_of_operand(const operand& given) {
  return given.table ? given.table->dims : port_of(given.signal).dims;
}

std::string title_of(const operand& given) {
  return fmt::format("{} of dimensions {}", given.table ? "a table" : "'" + port_of(given.signal).name + "'",
                     to_string(dims_of_operand(given)));
}

/// Axis 0 is the last.
std::size_t from_last(const dims& sizes, unsigned axis) {
  return axis < sizes.rank() ? sizes[sizes.rank() - 1 - axis] : 1;
}

bool go_together(const dims& first, const dims& second) {
  for (unsigned axis = 0; axis < dims::most; ++axis) {
    const std::size_t a = from_last(first, axis);
    const std::size_t b = from_last(second, axis);
    if (a != b && a != 1 && b != 1) return false;
  }
  return true;
}

dims joined(const dims& first, const dims& second) {
  std::vector<std::size_t> sizes;
  for (unsigned axis = std::max(first.rank(), second.rank()); axis-- > 0;) {
    sizes.push_back(std::max(from_last(first, axis), from_last(second, axis)));
  }
  return dims(sizes);
}

}  // namespace

item_form broadcast_form(const std::string& stage_name, std::span<const operand> operands, const item_form& otherwise) {
  if (std::ranges::all_of(operands, [](const operand& each) { return each.table && each.table->dims.rank() == 0; })) {
    return otherwise;
  }
  dims result;
  for (const operand& each : operands) {
    if (!go_together(result, dims_of_operand(each))) {
      const auto earlier = std::ranges::find_if(
          operands, [&](const operand& other) { return !go_together(dims_of_operand(other), dims_of_operand(each)); });
      throw usage_error(fmt::format("stage '{}' joins {} with {}; counted from the last, dimensions must agree or be 1",
                                    stage_name, title_of(*earlier), title_of(each)));
    }
    result = joined(result, dims_of_operand(each));
  }
  const auto whole = std::ranges::find_if(
      operands, [&](const operand& each) { return !each.table && dims_of_operand(each) == result; });
  return {whole != operands.end() ? port_of(whole->signal).shape() : shape_of(result), result};
}

strided_view::strided_view(const sluice::dims& sizes) : dims(sizes) {
  for (std::size_t axis = sizes.rank(), step = 1; axis-- > 0; step *= sizes[axis]) steps[axis] = step;
}

broadcast broadcast_of(const strided_view& from, std::size_t item_values, const dims& to) {
  broadcast layout{.item_step = static_cast<std::uint32_t>(item_values),
                   .offset = static_cast<std::uint32_t>(from.offset)};
  std::size_t lengths[most_axes] = {1, 1, 1, 1};
  unsigned used = 0;
  for (unsigned axis = 0; axis < to.rank(); ++axis) {
    if (from_last(to, axis) == 1) continue;
    const std::size_t step = from_last(from.dims, axis) == 1 ? 0 : from.steps[from.dims.rank() - 1 - axis];
    if (used == 0 || step != layout.steps[used - 1] * lengths[used - 1]) {
      layout.steps[used++] = static_cast<std::uint32_t>(step);
    }
    lengths[used - 1] *= from_last(to, axis);
  }
  layout.is_plain = item_values == to.count() && used <= 1 && layout.steps[0] == 1;
  if (used == 0) {  // An item is one value, so a run goes on from item to item.
    layout.steps[0] = layout.item_step;
    lengths[0] = std::size_t{1} << 31U;
  }
  for (unsigned axis = 0; axis < most_axes - 1; ++axis) layout.lengths[axis] = divider32(lengths[axis]);
  return layout;
}

broadcast broadcast_of(const operand& from, const dims& to) {
  return broadcast_of(strided_view(dims_of_operand(from)), from.table ? 0 : dims_of_operand(from).count(), to);
}

bool repeats_a_signal(std::span<const operand> operands, const dims& to) {
  return std::ranges::any_of(
      operands, [&](const operand& each) { return !each.table && dims_of_operand(each).count() != to.count(); });
}

const void* broadcast_values(const broadcast& layout, const divider64& width, const void* from, std::size_t value_bytes,
                             std::ptrdiff_t first, std::size_t count, void* room) {
  const auto value = [&](std::ptrdiff_t index) {
    return static_cast<const std::byte*>(from) + index * static_cast<std::ptrdiff_t>(value_bytes);
  };
  if (layout.is_plain) return value(first);
  const std::size_t length = layout.lengths[0].divisor();
  const bool rows_are_items = length == width.divisor();
  const strided_copy along_row(value_bytes, value_bytes, layout.steps[0] * value_bytes);
  for (std::size_t done = 0; done < count;) {
    const item_and_column place = locate(width, first + static_cast<std::ptrdiff_t>(done));
    const broadcast::run run = layout.run_at(place);
    if (layout.steps[0] == 1 && run.count >= count && done == 0) return value(run.first);
    std::byte* const to = static_cast<std::byte*>(room) + done * value_bytes;
    std::size_t rows = length < 16 && run.count == length ? (count - done) / length : 0;
    if (!rows_are_items) {
      const divider32& second = layout.lengths[1];
      rows = std::min<std::size_t>(rows, second.divisor() - second.remainder(layout.lengths[0].quotient(place.column)));
    }
    if (rows > length) {  // Short rows are copied a column at a time.
      const strided_copy along_column(value_bytes, length * value_bytes,
                                      (rows_are_items ? layout.item_step : layout.steps[1]) * value_bytes);
      for (std::size_t column = 0; column < length; ++column) {
        along_column(to + column * value_bytes, value(run.first) + column * layout.steps[0] * value_bytes, rows);
      }
      done += rows * length;
    } else {
      const std::size_t now = std::min<std::size_t>(run.count, count - done);
      along_row(to, value(run.first), now);
      done += now;
    }
  }
  return room;
}

void write_positions(const chunk_form& chunk, std::ptrdiff_t first, std::size_t count, std::uint64_t* to) {
  const item_and_column place = locate(chunk.width, first);
  const std::uint64_t position = chunk.items.get().position + static_cast<std::uint64_t>(place.item);
  const std::size_t width = chunk.width.divisor();
  vectorised([=] {
    if (width == 1) return std::iota(to, to + count, position);
    for (std::size_t item = 0, begin = 0; begin < count; ++item) {
      const std::size_t end = std::min((item + 1) * width - place.column, count);
      std::fill(to + std::exchange(begin, end), to + end, position + item);
    }
  });
}

void write_columns(const column_leaf& which, const chunk_form& chunk, std::ptrdiff_t first, std::size_t count,
                   std::uint32_t* to) {
  vectorised([&] {
    const divider32 length = which.length;
    const std::uint32_t step = which.layout.steps[0];
    for (std::size_t done = 0; done < count;) {
      const broadcast::run run = which.layout.run_at(locate(chunk.width, first + static_cast<std::ptrdiff_t>(done)));
      const auto column = static_cast<std::uint32_t>(run.first);
      const std::uint32_t bin = length.remainder(column);
      // Within one channel the bins count up.
      const auto now = static_cast<std::uint32_t>(std::min<std::size_t>(
          {run.count, count - done, step == 0 || length.divisor() == 1 ? count : length.divisor() - bin}));
      const std::uint32_t start = which.is_channel ? length.quotient(column) : bin;
      const std::uint32_t rise = which.is_channel == (length.divisor() == 1) ? step : 0;
      for (std::uint32_t each = 0; each < now; ++each) (to + done)[each] = start + each * rise;
      done += now;
    }
  });
}

}  // namespace sluice::detail
