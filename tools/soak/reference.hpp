#pragma once

// What a recipe must give, worked out in plain loops that share no code with its stages.

#include <span>

#include "recipe.hpp"

namespace soak {

/// Stands for a count of input items, once the stream has ended too.
inline constexpr std::size_t at_the_end = SIZE_MAX;

struct expectation {
  std::vector<word> values;
  /// For each value, the count of input items after which it must have come. It never falls.
  std::vector<std::size_t> due;
  std::vector<bool> absent;  ///< Such a value may be anything.
  std::vector<bool> lost;    ///< A live run does not deliver it.
};

/// `input` has the setting added already. `lost` is empty, or says which of its items are.
expectation reference(const recipe& chosen, std::span<const word> input, std::vector<bool> lost = {});

/// The summary of some values and the one after them. That of none is 0.
inline word digest(word so_far, word next) { return so_far * 31 + next; }

}  // namespace soak
