// A stencil's plan and its launcher.
#include <fmt/core.h>

#include <algorithm>

#include "sluice/detail/cpu_loops.hpp"
#include "sluice/detail/item_launchers.hpp"
#include "stages/host_room.hpp"

namespace sluice::detail {
namespace {

constexpr unsigned spatial_axes = 3;

std::size_t rounded_up(std::size_t value, std::size_t unit) { return (value + unit - 1) / unit * unit; }

stencil_reach reach_of(const stencil_plan& plan, const dims& sizes) {
  const auto& [planes, rows, columns] = plan.axes;
  return {{planes.before, rows.before, columns.before},
          {planes.after, rows.after, columns.after},
          {planes.step, rows.step},
          static_cast<int>(spatial_axes - sizes.rank())};
}

/// A stencil as one kind of device runs it.
struct device_stencil {
  stencil_plan plan;
  stencil_reach reach;
  erased_object function;
  std::optional<std::size_t> table;  ///< Its place among the operands.

  const void* function_for(const call& arguments, kernel_parameter& room) const {
    return table ? room.append(arguments.buffers[*table]).append(function).data() : function.object.get();
  }
};

void fill_with_outside(const stencil_plan& plan, std::size_t value_bytes, std::size_t count, std::byte* to) {
  if (plan.outside == 0) return void(std::memset(to, 0, count * value_bytes));
  strided_copy(value_bytes, value_bytes, 0)(to, &plan.outside, count);
}

/// `start` is where the row lies among the chunk's values, or -1 if it is beyond the edges of `edge::zero`.
void fill_stencil_row(const call& arguments, const bound_input& from, const stencil_plan& plan, std::ptrdiff_t start,
                      int first_output, std::byte* row) {
  const stencil_axis& along = plan.axes[2];
  const std::size_t bytes = from.value_bytes;
  const std::int64_t first = std::int64_t{first_output} - along.margin;
  const std::int64_t end = first + along.held.divisor();
  if (start < 0) return fill_with_outside(plan, bytes, end - first, row);
  const std::int64_t inner_first = std::max<std::int64_t>(first, 0);
  const std::int64_t inner_end = std::min<std::int64_t>(end, along.size);
  const auto held = [&](std::int64_t index) { return row + (index - first) * bytes; };
  const auto beyond = [&](std::int64_t begin, std::int64_t stop) {
    for (std::int64_t index = begin; index < stop; ++index) {
      const int column = along.resolve(index, plan.rule);
      if (column < 0) {
        fill_with_outside(plan, bytes, 1, held(index));
      } else if (column >= inner_first && column < inner_end) {
        std::memcpy(held(index), held(column), bytes);
      } else {
        copy_input(from, arguments, start + column, 1, held(index));
      }
    }
  };
  copy_input(from, arguments, start + inner_first, inner_end - inner_first, held(inner_first));
  beyond(first, inner_first);
  beyond(inner_end, std::min(end, inner_end + along.after));
}

/// A tile of whole rows with no margin between them is filled and computed in long stretches, however short they are.
bool has_joined_rows(const stencil_plan& plan) {
  return plan.axes[2].before + plan.axes[2].after == 0 && plan.axes[1].step == plan.axes[2].size;
}

void fill_stencil_plane(const call& arguments, const bound_input& from, const stencil_plan& plan,
                        const stencil_plan::corner& first, int volume, int plane, std::byte* to) {
  const int step = plan.axes[1].step;
  const int rows = plan.outputs_along(first, 1) + plan.axes[1].before + plan.axes[1].after;
  for (int row = 0, count = 1; row < rows; row += std::exchange(count, 1)) {
    const std::ptrdiff_t start = plan.held_row_start(first, volume, plane, row);
    std::byte* const own = to + from.value_bytes * row * step;
    if (start < 0 || !has_joined_rows(plan)) {
      fill_stencil_row(arguments, from, plan, start, first.index[2], own);
      continue;
    }
    const int index = first.index[1] - plan.axes[1].margin + row;
    if (index >= 0) count = std::clamp(plan.axes[1].size - index, 1, rows - row);
    copy_input(from, arguments, start, static_cast<std::size_t>(count) * step, own);
  }
}

void stencil_on_cpu(const call& arguments, const bound_input& from, const stencil_plan& plan,
                    const stencil_reach& reach, const stencil_code& code, const void* function) {
  const std::uint64_t items = arguments.in.get().count;
  const auto do_volume = [&](const stencil_plan::corner& first, int volume, std::byte* tile) {
    for (int plane = 0; plane < static_cast<int>(plan.axes[0].held.divisor()); ++plane) {
      fill_stencil_plane(arguments, from, plan, first, volume, plane,
                         tile + from.value_bytes * plane * plan.axes[0].step);
    }
    const int rows_at_once = has_joined_rows(plan) ? plan.outputs_along(first, 1) : 1;
    for (int plane = 0; plane < plan.outputs_along(first, 0); ++plane) {
      for (int row = 0; row < plan.outputs_along(first, 1); row += rows_at_once) {
        const std::ptrdiff_t start =
            plan.row_start(first.volume + volume, first.index[0] + plane, first.index[1] + row);
        code.row(
            arguments, function, reach, tile + plan.centre(0, plane, row, 0) * from.value_bytes,
            rows_at_once * plan.outputs_along(first, 2),
            static_cast<std::byte*>(arguments.buffers.back()) + (start + first.index[2]) * code.result.value_bytes);
      }
    }
  };
  spread_over(arguments, plan.tiles(items), 4, [&](std::size_t begin, std::size_t end) {
    host_room room(plan.volume_step * from.value_bytes);
    for (std::size_t tile = begin; tile < end; ++tile) {
      const stencil_plan::corner first = plan.corner_of(tile);
      const std::uint64_t left = items * plan.volumes_per_item - first.volume;
      for (unsigned volume = 0; volume < plan.tile_volumes && volume < left; ++volume) {
        do_volume(first, static_cast<int>(volume), room.data());
      }
    }
  });
}

}  // namespace

stencil_plan::stencil_plan(const dims& sizes, const port& in, sluice::edge its_rule, const limits& most)
    : rule(its_rule) {
  if (sizes.rank() == 0 || sizes.rank() > std::min(spatial_axes, in.dims.rank())) {
    throw usage_error(
        fmt::format("a stencil of {} does not fit items of dimensions {}; it moves along their last one, "
                    "two or three axes",
                    to_string(sizes), to_string(in.dims)));
  }
  if (rule == sluice::edge::odd) throw usage_error("edge::odd is for the ends of a stream, and not for a stencil");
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
  rows_are_volumes = held(0) * held(1) == 1 && axes[0].size * axes[1].size == 1;
  const std::size_t rows = rows_are_volumes ? tile_volumes : outputs[1];
  strips_per_column = divider32(divide_up(rows, stencil_strip_rows));
  tile_strips = static_cast<std::uint32_t>(all_outputs() / rows * strips_per_column.divisor());
  tile_values = static_cast<std::uint32_t>(values());
  tiles_per_volume = divider64(tiles_in_volume);
  volumes_per_tile = divider64(tile_volumes);
}

wire add_stencil(const stage_input& input, const dims& sizes, sluice::edge rule, const stencil_code& code,
                 const gpu_code& kernels, const stencil_extras& extras) {
  stage stencil{.name = extras.name,
                .outputs = {input.port_of_type(code.result)},
                .launches = {.capturable = true, .takes_records = true, .raises_flag = kernels != nullptr},
                .settings = digest(code.settings).add(sizes).add({static_cast<std::uint64_t>(rule)})};
  std::vector<operand> operands;
  const bound_input from = input.add_to(stencil, operands);
  port seen = input.values;
  seen.dims = extras.item.value_or(seen.dims);
  const auto prepare = [&](const stencil_plan::limits& most) {
    device_stencil own{stencil_plan(sizes, seen, rule, most), {}, code.function};
    own.plan.outside = extras.outside;
    own.reach = reach_of(own.plan, sizes);
    if (extras.table) {
      own.table = operands.size();
      operands.push_back({{}, std::make_shared<constant>(constant{.bytes = extras.table(own.reach), .derived = true})});
    }
    return own;
  };
  // It is made without a GPU too, so that all builds refuse the same stencils.
  const device_stencil gpu = prepare({values_per_thread(input.facts.widest, from.value_bytes), 128, 4096, 48U << 10U});
  const device_stencil cpu = prepare({1, 1024, 1U << 15U, 256U << 10U});
  stencil.cpu = [=](const call& arguments) {
    kernel_parameter function;
    stencil_on_cpu(arguments, from, cpu.plan, cpu.reach, code, cpu.function_for(arguments, function));
  };
  if (kernels) {
    kernels->prepare(stencil, 1);
    stencil.cuda = [=](const call& arguments) {
      kernel_parameter reader;
      kernel_parameter function;
      kernels->launch(arguments, 0,
                      {blocks_for(gpu.plan.tiles(arguments.in.known.count), 1), block_threads,
                       gpu.plan.tile_values * from.value_bytes},
                      {from.append_reader(arguments, reader).data(), &gpu.plan, &gpu.reach,
                       gpu.function_for(arguments, function), &arguments.buffers.back(), &arguments.flag});
    };
  }
  return connect(std::move(stencil), std::move(operands));
}

}  // namespace sluice::detail
