// The stages that only move values, without their types.
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <numeric>

#include "sluice/flow/reshape.hpp"
#include "sluice/flow/window.hpp"

namespace sluice::detail {
namespace {

std::vector<strided_axis> axes_in_order(const dims& sizes) {
  std::vector<strided_axis> made;
  const axes steps(sizes);
  made.reserve(sizes.rank());
  for (unsigned axis = 0; axis < sizes.rank(); ++axis) made.push_back({sizes[axis], steps.values[axis + 1]});
  return made;
}

/// One axis of channels stays one of channels.
port with_dims(port described, const std::vector<std::size_t>& sizes, bool as_channels) {
  described.name.clear();
  described.dims = dims(sizes);
  described.has_bins = !as_channels || sizes.size() != 1;
  return described;
}

port with_axes(const port& in, std::span<const strided_axis> its_axes, bool as_channels) {
  std::vector<std::size_t> sizes(its_axes.size());
  std::ranges::transform(its_axes, sizes.begin(), &strided_axis::size);
  return with_dims(in, sizes, as_channels);
}

std::string title_of(const port& in) { return fmt::format("'{}' of dimensions {}", in.name, to_string(in.dims)); }

}  // namespace

strided_runs::strided_runs(std::vector<strided_axis> axes, std::int64_t group_step, std::size_t run_values,
                           std::size_t side_by_side)
    : run_shift_(std::countr_zero(run_values)), group_step_(group_step) {
  std::erase_if(axes, [](const strided_axis& each) { return each.size == 1; });
  for (std::size_t axis = axes.size(); axis-- > 1;) {  // Axes that follow on in the input count as one.
    if (axes[axis - 1].step != axes[axis].step * static_cast<std::int64_t>(axes[axis].size)) continue;
    axes[axis - 1] = {axes[axis - 1].size * axes[axis].size, axes[axis].step};
    axes.erase(axes.begin() + static_cast<std::ptrdiff_t>(axis));
  }
  along_groups_ = axes.empty();
  step_ = along_groups_ ? group_step : axes.back().step;
  if (along_groups_) return;

  length_ = static_cast<int>(axes.back().size);
  group_values_ = length_;
  const std::size_t runs = (axes.back().size + run_values - 1) / run_values;
  const std::size_t near = step_ == 1 || runs < 4 * side_by_side ? runs : side_by_side;
  const auto along_row = [&](std::size_t count, std::size_t values) {
    const auto bins = static_cast<std::uint32_t>(values);
    return digit{divider32(count), bins, bins, step_ * bins};
  };
  std::vector<digit> order{along_row((runs + near - 1) / near, near * run_values)};
  for (std::size_t axis = axes.size() - 1; axis-- > 0; group_values_ *= axes[axis].size) {
    order.push_back({divider32(axes[axis].size), 0, group_values_, axes[axis].step});
  }
  std::ranges::sort(order, {}, &digit::from_step);
  order.insert(order.begin(), along_row(near, run_values));
  std::ranges::copy(order, digits_);
  std::size_t all = 1;
  for (const digit& each : order) all *= each.base.divisor();
  if (all > INT32_MAX) throw usage_error("an item of so nearly 2^31 values cannot be rearranged");
  runs_per_group_ = divider64(all);
}

void require_positive(std::size_t value, const char* stage_name, const char* what) {
  if (value == 0) throw usage_error(fmt::format("{} needs {} of at least 1, not 0", stage_name, what));
}

stage frames_stage(port in, std::size_t size, std::size_t overlap, leftover rest) {
  require_positive(size, "frames", "a size");
  if (overlap >= size) {
    throw usage_error(fmt::format("frames of {} can overlap by {} at most, not {}", size, size - 1, overlap));
  }
  if (rest == leftover::shorten)
    throw usage_error("frames are all of one size, so the last one can be dropped or padded, but not shortened");
  std::vector<std::size_t> sizes(in.dims.begin(), in.dims.end());
  sizes.push_back(size);
  in = with_dims(in, sizes, false);
  return {
      .name = "frames", .outputs = {in}, .rate = {1, size - overlap, size - 1}, .leftover = rest, .history = size - 1};
}

wire reshaped(const wire& from, const dims& sizes) {
  port seen = port_of(from);
  if (sizes.count() != seen.dims.count()) {
    throw usage_error(fmt::format("{} cannot be reshaped to {}", title_of(seen), to_string(sizes)));
  }
  seen.dims = sizes;
  seen.has_bins = true;
  return {from.from, from.output, std::make_shared<const port>(std::move(seen))};
}

rearrangement transposition(const port& in, const std::vector<int>& axes) {
  const auto rank = static_cast<int>(in.dims.rank());
  std::vector<int> reversed(in.dims.rank());
  std::iota(reversed.rbegin(), reversed.rend(), 0);
  std::vector<int> order = axes.empty() ? reversed : axes;
  for (int& axis : order) axis += axis < 0 ? rank : 0;
  if (!std::ranges::is_permutation(order, reversed)) {
    throw usage_error(
        fmt::format("transpose needs each axis of {} once, not ({})", title_of(in), fmt::join(axes, ", ")));
  }
  const std::vector<strided_axis> given = axes_in_order(in.dims);
  rearrangement how{{.name = "transpose"}};
  for (const int axis : order) how.axes.push_back(given[axis]);
  how.made.outputs = {with_axes(in, how.axes, in.shape().length == 1)};
  return how;
}

rearrangement slicing(const port& in, int axis, std::size_t first, std::size_t end, std::size_t step) {
  require_positive(step, "slice", "a step");
  const unsigned own = static_cast<unsigned>(axis) + (axis < 0 ? in.dims.rank() : 0);
  if (own >= in.dims.rank() || first >= end || end > in.dims[own]) {
    throw usage_error(fmt::format("{} has no slice from {} to {} on axis {}", title_of(in), first, end, axis));
  }
  rearrangement how{{.name = "slice"}, axes_in_order(in.dims)};
  strided_axis& cut = how.axes[own];
  how.offset = first * cut.step;
  cut = {(end - first - 1) / step + 1, cut.step * static_cast<std::int64_t>(std::min(step, end))};
  how.made.outputs = {with_axes(in, how.axes, in.shape().length == 1)};
  return how;
}

rearrangement unframing(const port& in) {
  if (in.dims.rank() == 0) return {{.name = "unframe", .outputs = {with_axes(in, {}, true)}}};
  rearrangement how{{.name = "unframe"}, axes_in_order(in.dims)};
  std::ranges::rotate(how.axes, how.axes.end() - 1);
  how.made.rate.out = static_cast<std::uint32_t>(how.axes.front().size);
  how.made.outputs = {with_axes(in, std::span(how.axes).subspan(1), true)};
  return how;
}

}  // namespace sluice::detail
