#pragma once

// Where the value that an operand gives to each value of a result lies, when it is broadcast, sliced or transposed.

#include "sluice/kernels/chunk.hpp"
#include "sluice/kernels/divider.hpp"

namespace sluice::detail {

/// An item of a chunk, negative in its history, and a value within that item.
struct item_and_column {
  std::int64_t item;
  std::uint32_t column;
};

/// For an index into a chunk's values.
SLUICE_FN inline item_and_column locate(const divider64& width, std::ptrdiff_t index) {
  constexpr std::int64_t longest_history = std::int64_t{1} << 31U;
  const auto raised = static_cast<std::uint64_t>(index + longest_history * width.divisor());
  return {static_cast<std::int64_t>(width.quotient(raised)) - longest_history, width.remainder(raised)};
}

struct broadcast {
  /// `count` values of the result come from `first`, `first + steps[0]` and so on.
  struct run {
    std::ptrdiff_t first;
    std::uint32_t count;
  };

  bool is_plain = true;         ///< The operand's values lie as the result's do, and the rest is unused.
  std::uint32_t item_step = 0;  ///< Zero for a table.
  std::uint32_t offset = 0;
  // The result's last axis comes first. Axes that follow on in the operand count as one.
  std::uint32_t steps[most_axes] = {1};
  divider32 lengths[most_axes - 1];

  [[nodiscard]] SLUICE_FN run run_at(item_and_column place) const {
    std::uint32_t column = offset;
    std::uint32_t rest = place.column;
    SLUICE_DETAIL_UNROLL
    for (unsigned axis = 0; axis < most_axes - 1; ++axis) {
      column += lengths[axis].remainder(rest) * steps[axis];
      rest = lengths[axis].quotient(rest);
    }
    column += rest * steps[most_axes - 1];
    return {place.item * item_step + column, lengths[0].divisor() - lengths[0].remainder(place.column)};
  }
};

}  // namespace sluice::detail
