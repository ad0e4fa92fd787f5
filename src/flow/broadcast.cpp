#include "sluice/detail/broadcast.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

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

/// With `Bytes` 0, the size of a value is known only at run time.
template <std::size_t Bytes>
void copy_runs(const broadcast& layout, const divider64& width, const std::byte* from, std::size_t value_bytes,
               std::ptrdiff_t first, std::size_t count, std::byte* __restrict to) {
  const std::size_t bytes = Bytes != 0 ? Bytes : value_bytes;
  for (std::size_t done = 0; done < count;) {
    const broadcast::run run = layout.run_at(locate(width, first + static_cast<std::ptrdiff_t>(done)));
    const std::byte* const start = from + run.first * static_cast<std::ptrdiff_t>(bytes);
    const std::size_t now = std::min<std::size_t>(run.count, count - done);
    if (layout.step == 1) {
      std::memcpy(to + done * bytes, start, now * bytes);
    } else {
      for (std::size_t each = done; each < done + now; ++each) std::memcpy(to + each * bytes, start, bytes);
    }
    done += now;
  }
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

broadcast broadcast_between(const dims& from, const dims& to) {
  broadcast made{.repeats = true};
  // Neighbouring axes of one kind count as one, so four axes hold two repetitions at most.
  std::size_t unused = std::size(made.repetitions);
  std::size_t inner = 1;
  for (unsigned axis = 0; axis < to.rank();) {
    const bool repeats = from_last(from, axis) != from_last(to, axis);
    std::size_t outer = inner;
    for (; axis < to.rank() && (from_last(to, axis) == 1 || (from_last(from, axis) == 1) == repeats); ++axis) {
      outer *= from_last(to, axis);
    }
    if (repeats) made.repetitions[--unused] = {divider32(inner), divider32(outer)};
    if (inner == 1) {
      made.step = repeats ? 0 : 1;
      made.run_length = divider32(outer);
    }
    inner = outer;
  }
  return made;
}

broadcast broadcast_of(const operand& from, const dims& to) {
  if (!from.table && dims_of_operand(from).count() == to.count()) return {};
  broadcast made = broadcast_between(dims_of_operand(from), to);
  made.item_step = from.table ? 0 : static_cast<std::uint32_t>(dims_of_operand(from).count());
  return made;
}

bool repeats_a_signal(std::span<const operand> operands, const dims& to) {
  return std::ranges::any_of(
      operands, [&](const operand& each) { return !each.table && dims_of_operand(each).count() != to.count(); });
}

void copy_broadcast(const broadcast& layout, const divider64& width, const void* from, std::size_t value_bytes,
                    std::ptrdiff_t first, std::size_t count, void* to) {
  const auto copy = value_bytes == 1   ? copy_runs<1>
                    : value_bytes == 2 ? copy_runs<2>
                    : value_bytes == 4 ? copy_runs<4>
                    : value_bytes == 8 ? copy_runs<8>
                                       : copy_runs<0>;
  copy(layout, width, static_cast<const std::byte*>(from), value_bytes, first, count, static_cast<std::byte*>(to));
}

}  // namespace sluice::detail
