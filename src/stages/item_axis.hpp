#pragma once

#include <fmt/core.h>

#include "sluice/error.hpp"
#include "sluice/plan/dims.hpp"

namespace sluice::detail {

/// An item as three axes: all before one of its own, that one, and all after it.
struct item_axis {
  unsigned index;
  std::size_t outer = 1;
  std::size_t length = 1;
  std::size_t inner = 1;

  /// A negative `axis` counts from the last. Throws `usage_error` if there is no such axis.
  item_axis(std::string_view stage_name, const dims& sizes, int axis)
      : index(static_cast<unsigned>(axis) + (axis < 0 ? sizes.rank() : 0)) {
    if (index >= sizes.rank()) {
      throw usage_error(fmt::format("{} finds no axis {} in the dimensions {}", stage_name, axis, to_string(sizes)));
    }
    for (unsigned each = 0; each < sizes.rank(); ++each) {
      (each < index ? outer : each == index ? length : inner) *= sizes[each];
    }
  }
};

}  // namespace sluice::detail
