#include <fmt/core.h>

#include <algorithm>

#include "sluice/detail/pack.hpp"
#include "sluice/detail/stencil_plan.hpp"
#include "sluice/error.hpp"

namespace sluice::detail {
namespace {

constexpr unsigned spatial_axes = 3;

std::size_t rounded_up(std::size_t value, std::size_t unit) { return (value + unit - 1) / unit * unit; }

}  // namespace

stencil_plan::stencil_plan(const dims& sizes, const port& in, sluice::edge its_rule, const limits& most)
    : rule(its_rule) {
  if (sizes.rank() == 0 || sizes.rank() > std::min(spatial_axes, in.dims.rank())) {
    throw usage_error(
        fmt::format("a stencil of {} does not fit items of dimensions {}; it moves along their last one, "
                    "two or three axes",
                    to_string(sizes), to_string(in.dims)));
  }
  std::size_t volume_values = 1;
  for (unsigned back = 1; back <= sizes.rank(); ++back) {
    stencil_axis& axis = axes[spatial_axes - back];
    const auto size = static_cast<int>(sizes[sizes.rank() - back]);
    axis = {static_cast<int>(in.dims[in.dims.rank() - back]), size / 2, (size - 1) / 2, size / 2};
    volume_values *= axis.size;
  }
  volumes_per_item = static_cast<std::uint32_t>(in.dims.count() / volume_values);
  axes[2].margin = static_cast<int>(rounded_up(axes[2].before, most.pack_values));

  std::size_t outputs[spatial_axes] = {1, 1, most.pack_values};
  const auto held = [&](unsigned axis) {
    return axes[axis].margin + rounded_up(outputs[axis] + axes[axis].after, axis == 2 ? most.pack_values : 1);
  };
  const auto values = [&] { return held(0) * held(1) * held(2) * tile_volumes; };
  const auto fits = [&] { return values() <= most.bytes / in.value_bytes; };
  const auto all_outputs = [&] { return outputs[0] * outputs[1] * outputs[2] * tile_volumes; };
  if (!fits() || in.alignment > widest_word_bytes) {
    throw usage_error(
        fmt::format("a stencil of {} over values of {} bytes, aligned to {}, does not fit a tile, which "
                    "holds {} KiB aligned to {}",
                    to_string(sizes), in.value_bytes, in.alignment, most.bytes >> 10U, widest_word_bytes));
  }
  // The tile doubles along the axis whose margins cost most, and in volumes once it holds a whole one.
  bool grows[spatial_axes] = {true, true, true};
  while (all_outputs() < most.outputs) {
    unsigned best = spatial_axes;
    const auto waste = [&](unsigned axis) {
      return static_cast<double>(held(axis)) / static_cast<double>(outputs[axis]);
    };
    for (unsigned axis = spatial_axes; axis-- > 0;) {
      if (!grows[axis] || outputs[axis] >= static_cast<std::size_t>(axes[axis].size)) continue;
      if (best == spatial_axes || waste(axis) > waste(best)) best = axis;
      if (axis == 2 && outputs[axis] < most.row_values && waste(0) * waste(1) < 16) break;
    }
    if (best == spatial_axes) break;
    const std::size_t before = outputs[best];
    outputs[best] = std::min(2 * before, rounded_up(axes[best].size, best == 2 ? most.pack_values : 1));
    grows[best] = fits();
    if (!grows[best]) outputs[best] = before;
  }
  while (all_outputs() < most.outputs && 2 * values() <= most.bytes / in.value_bytes) tile_volumes *= 2;

  std::size_t step = 1;
  std::size_t tiles_in_volume = 1;
  for (unsigned axis = spatial_axes; axis-- > 0; step *= held(axis)) {
    axes[axis].step = static_cast<int>(step);
    axes[axis].outputs = divider32(outputs[axis]);
    axes[axis].held = divider32(held(axis) / (axis == 2 ? most.pack_values : 1));
    axes[axis].tiles = divider32(rounded_up(axes[axis].size, outputs[axis]) / outputs[axis]);
    tiles_in_volume *= axes[axis].tiles.divisor();
  }
  volume_step = static_cast<int>(step);
  strips_per_column = divider32(rounded_up(outputs[1], stencil_strip_rows) / stencil_strip_rows);
  tile_strips = static_cast<std::uint32_t>(all_outputs() / outputs[1] * strips_per_column.divisor());
  tile_values = static_cast<std::uint32_t>(values());
  tiles_per_volume = divider64(tiles_in_volume);
  volumes_per_tile = divider64(tile_volumes);
}

stencil_reach reach_of(const stencil_plan& plan, const dims& sizes) {
  const auto& [planes, rows, columns] = plan.axes;
  return {{planes.before, rows.before, columns.before},
          {planes.after, rows.after, columns.after},
          {planes.step, rows.step},
          static_cast<int>(spatial_axes - sizes.rank())};
}

}  // namespace sluice::detail
