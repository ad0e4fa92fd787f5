#pragma once

// NumPy's broadcasting: where the value that an operand gives to each value of a result lies.

#include "sluice/detail/divider.hpp"
#include "sluice/plan/stage.hpp"

namespace sluice::detail {

/// What one item holds.
struct item_form {
  sluice::shape shape;
  sluice::dims dims;
};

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
  /// Neighbouring axes along which the operand repeats: `inner` values lie within them, and `outer` with them.
  struct repetition {
    divider32 inner;
    divider32 outer;
  };
  /// `count` values of the result come from `first`, `first + step` and so on.
  struct run {
    std::ptrdiff_t first;
    std::uint32_t count;
  };

  bool repeats = false;  ///< If not, the operand's values lie as the result's do, and the rest is unused.
  std::uint32_t step = 1;
  std::uint32_t item_step = 0;  ///< Zero for a table.
  divider32 run_length;
  repetition repetitions[2];  ///< The outer one first.

  [[nodiscard]] SLUICE_FN run run_at(item_and_column place) const {
    std::uint32_t column = place.column;
    for (const repetition& axes : repetitions) {
      column = axes.outer.quotient(column) * axes.inner.divisor() + axes.inner.remainder(column);
    }
    return {place.item * item_step + column, run_length.divisor() - run_length.remainder(place.column)};
  }
};

/// The items that a map of these operands gives. Signals and tables with dimensions take part, and without any it is
/// `otherwise`. Throws `usage_error`, with both dimensions, if they do not go together.
item_form broadcast_form(const std::string& stage_name, std::span<const operand> operands,
                         const item_form& otherwise = {});
/// For an operand that is the same for every item.
broadcast broadcast_between(const dims& from, const dims& to);
broadcast broadcast_of(const operand& from, const dims& to);
/// Whether a signal among the operands has fewer values than the result.
bool repeats_a_signal(std::span<const operand> operands, const dims& to);

/// Writes an operand's share in `count` values of the result, from `first` on.
void copy_broadcast(const broadcast& layout, const divider64& width, const void* from, std::size_t value_bytes,
                    std::ptrdiff_t first, std::size_t count, void* to);

}  // namespace sluice::detail
