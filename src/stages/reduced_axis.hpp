#pragma once

#include <fmt/core.h>

#include <numeric>

#include "sluice/detail/stage_input.hpp"
#include "sluice/error.hpp"

namespace sluice::detail {

/// An axis of each item that a stage turns into one value.
struct reduced_axis {
  std::size_t size;
  std::size_t columns;  ///< The values in one step along it.
  port left;            ///< The stage's output.

  /// A negative `axis` counts from the last. Throws `usage_error` if there is none.
  reduced_axis(const stage_input& input, int axis, port result, std::string_view stage_name) : left(std::move(result)) {
    std::vector<std::size_t> kept(input.values.dims.begin(), input.values.dims.end());
    if (axis < -std::ssize(kept) || axis >= std::ssize(kept)) {
      throw usage_error(fmt::format("{} cannot reduce axis {} of '{}', whose items have the dimensions {}", stage_name,
                                    axis, input.name, to_string(input.values.dims)));
    }
    const auto own = (axis < 0 ? kept.end() : kept.begin()) + axis;
    size = *own;
    columns = std::accumulate(own + 1, kept.end(), std::size_t{1}, std::multiplies<>());
    // Channels stay channels, and frames stay frames unless it is their bins that are reduced.
    left.has_bins = own + 1 != kept.end() && input.values.shape().length != 1;
    kept.erase(own);
    left.dims = dims(kept);
  }
};

}  // namespace sluice::detail
