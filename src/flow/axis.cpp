#include <fmt/core.h>

#include <functional>
#include <numeric>

#include "sluice/flow/reduce.hpp"

namespace sluice::detail {

axis_reduction reduction_along(int axis, const std::string& name, const shape& form, const dims& sizes) {
  const int rank = static_cast<int>(sizes.rank());
  if (axis < -rank || axis >= rank) {
    throw usage_error(fmt::format("reduce_axis cannot reduce axis {} of '{}', whose items have the dimensions {}", axis,
                                  name, to_string(sizes)));
  }
  const int reduced = axis < 0 ? axis + rank : axis;
  const std::size_t columns =
      std::accumulate(sizes.begin() + reduced + 1, sizes.end(), std::size_t{1}, std::multiplies<>());
  std::vector<std::size_t> kept(sizes.begin(), sizes.end());
  kept.erase(kept.begin() + reduced);
  const dims left(kept);
  // Channels stay channels, and frames stay frames unless it is their bins that are reduced.
  const std::size_t length = reduced == rank - 1 || left.count() % form.length != 0 ? 1 : form.length;
  return {
      {.columns = columns, .rows_per_item = sizes.count() / columns, .group_rows = sizes[reduced], .ends_open = false},
      {left.count() / length, length},
      left};
}

}  // namespace sluice::detail
