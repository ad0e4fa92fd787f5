// The stages that only move values: frames, decimation, slices and transposition.
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <numeric>

#include "sluice/flow/window.hpp"
#include "stages/host_room.hpp"

namespace sluice::detail {
namespace {

std::vector<strided_axis> axes_in_order(const dims& sizes) {
  std::vector<strided_axis> in_order;
  const axes steps(sizes);
  in_order.reserve(sizes.rank());
  for (unsigned axis = 0; axis < sizes.rank(); ++axis) in_order.push_back({sizes[axis], steps.values[axis + 1]});
  return in_order;
}

/// One axis of channels stays one of channels.
port with_dims(port described, const std::vector<std::size_t>& sizes, bool as_channels) {
  described.dims = dims(sizes);
  described.has_bins = !as_channels || sizes.size() != 1;
  return described;
}

port with_axes(const port& in, std::span<const strided_axis> its_axes, bool as_channels) {
  std::vector<std::size_t> sizes(its_axes.size());
  std::ranges::transform(its_axes, sizes.begin(), &strided_axis::size);
  return with_dims(in, sizes, as_channels);
}

std::string title_of(const std::string& name, const dims& sizes) {
  return fmt::format("'{}' of dimensions {}", name, to_string(sizes));
}

/// A strided stage's entry for the CPU. Long runs of neighbouring values are computed where they go, and so are values
/// that lie far apart. For the rest, an expression is first computed whole, into scratch memory.
class strided_on_cpu {
 public:
  strided_on_cpu(bound_input from, const std::vector<strided_axis>& axes, std::int64_t group_step,
                 const strided_chunk& unbound, const taper_code& taper)
      : from_(std::move(from)), chunk_(unbound), apply_taper_(taper.apply) {
    // Short runs keep the lines that a transposition reads in the cache. Some steps use few of its sets.
    const std::size_t step = unbound.runs.step();
    run_values_ = step == 1 ? 4096 : step * from_.value_bytes % 256 == 0 ? 64 : 256;
    chunk_.runs = strided_runs(axes.data(), axes.size(), group_step, run_values_, 1);
    std::int64_t kept = 1;
    for (const strided_axis& each : axes) kept *= static_cast<std::int64_t>(each.size);
    const bool has_long_runs = chunk_.runs.step() == 1 && chunk_.runs.at(0, run_values_).count >= 64;
    uses_scratch_ = !from_.is_stored && !has_long_runs && 32 * kept > group_step;
    if (taper.table) taper_bytes_ = taper.table->bytes.size() / axes.back().size;
  }

  [[nodiscard]] bool uses_scratch() const { return uses_scratch_; }

  void operator()(const call& arguments) const {
    strided_chunk chunk = chunk_;
    chunk.out = arguments.out;
    const std::uint64_t groups = chunk.groups(arguments.in.get());
    if (groups == 0) return;
    const auto bytes = static_cast<std::ptrdiff_t>(from_.value_bytes);
    const auto size = static_cast<std::ptrdiff_t>(from_.size(arguments));
    const std::ptrdiff_t start = chunk.first_value(arguments.in.get(), from_.width.divisor());
    const std::byte* values = from_.is_stored ? from_.read(arguments, start, 0, nullptr) : nullptr;
    if (uses_scratch_) {
      auto* const all = static_cast<std::byte*>(arguments.scratch);
      spread_over(arguments, size - start, 1U << 15U, [&](std::ptrdiff_t begin, std::ptrdiff_t end) {
        from_.read(arguments, start + begin, end - begin, all + begin * bytes);
      });
      values = all;
    }
    const std::int64_t step = chunk.runs.step();
    const strided_copy copy(bytes, bytes, step * bytes);
    spread_over(
        arguments, chunk.runs.count(groups), 1 + (1U << 15U) / run_values_, [&](std::size_t begin, std::size_t end) {
          for (std::size_t index = begin; index < end; ++index) {
            const strided_runs::run run = chunk.runs.at(index, groups);
            if (run.count <= 0) continue;
            std::byte* const to = static_cast<std::byte*>(arguments.buffers.back()) + run.to * bytes;
            // Zeros follow the stream's end, and not what an expression makes of them.
            const std::ptrdiff_t left = size - start - run.from;
            const std::ptrdiff_t count =
                (run.count - 1) * step < left ? run.count : std::max<std::ptrdiff_t>(0, (left + step - 1) / step);
            const bool reads_in_place = apply_taper_ != nullptr && values != nullptr && step == 1 && count == run.count;
            if (values != nullptr) {
              if (!reads_in_place) copy(to, values + run.from * bytes, count);
            } else if (step == 1) {
              from_.read(arguments, start + run.from, count, to);
            } else {
              for (std::ptrdiff_t at = 0; at < count; ++at)
                from_.read(arguments, start + run.from + at * step, 1, to + at * bytes);
            }
            if (count != run.count) std::memset(to + count * bytes, 0, (run.count - count) * bytes);
            if (apply_taper_ != nullptr) multiply(arguments, reads_in_place ? values + run.from * bytes : to, run, to);
          }
        });
  }

 private:
  void multiply(const call& arguments, const std::byte* values, const strided_runs::run& run, std::byte* to) const {
    const auto* const taper = operand_at<std::byte>(arguments, arguments.buffers.size() - 2);
    if (chunk_.taper_step != 0) return apply_taper_(values, taper + run.bin * taper_bytes_, run.count, to);
    for (std::size_t at = 0; at < run.count * from_.value_bytes; at += from_.value_bytes) {
      apply_taper_(values + at, taper, 1, to + at);
    }
  }

  bound_input from_;
  strided_chunk chunk_;
  decltype(taper_code::apply) apply_taper_;
  std::size_t taper_bytes_ = 0;
  std::size_t run_values_;
  bool uses_scratch_;
};

/// Connects a stage that has its output, its rate and its history.
wire add_strided(stage moving, const stage_input& input, const std::vector<strided_axis>& axes, std::size_t offset,
                 const gpu_code& kernels, const taper_code& taper = {}) {
  const bool keeps_pace = moving.rate == rate{};
  moving.launches = {.capturable = true,
                     .reads_position = !keeps_pace,
                     .takes_records = keeps_pace,
                     .raises_flag = kernels != nullptr,
                     .needs_no_zeros = true};
  moving.settings.add({offset});
  for (const strided_axis& each : axes) moving.settings.add({each.size, static_cast<std::uint64_t>(each.step)});
  std::vector<operand> operands;
  const bound_input from = input.add_to(moving, operands);
  if (taper.table) operands.push_back({{}, taper.table});
  const auto group_step = static_cast<std::int64_t>(moving.rate.in * from.width.divisor());
  const unsigned run_values = values_per_thread(input.facts.widest, from.value_bytes);
  const strided_chunk unbound{strided_runs(axes.data(), axes.size(), group_step, run_values, 4),
                              moving.rate,
                              static_cast<std::ptrdiff_t>(offset),
                              {},
                              nullptr,
                              taper.table && axes.back().size > 1 ? 1 : 0};
  const strided_on_cpu on_cpu(from, axes, group_step, unbound, taper);
  moving.cpu = on_cpu;
  if (on_cpu.uses_scratch()) {
    moving.scratch_bytes = [history = moving.history, item_bytes = input.values.item_bytes()](
                               std::size_t items, bool on_gpu) { return on_gpu ? 0 : (history + items) * item_bytes; };
  }
  if (kernels) {
    kernels->prepare(moving, 1);
    moving.cuda = [from, kernels, unbound](const call& arguments) {
      strided_chunk chunk = unbound;
      chunk.out = arguments.out;
      chunk.taper = arguments.buffers[arguments.buffers.size() - 2];
      const std::uint64_t groups = (chunk.rate.out == 1 ? arguments.out : arguments.in).known.count;
      kernel_parameter reader;
      kernels->launch(
          arguments, 0, {blocks_for(chunk.runs.count(groups), block_threads), block_threads},
          {from.append_reader(arguments, reader).data(), &chunk, &arguments.buffers.back(), &arguments.flag});
    };
  }
  return connect(std::move(moving), std::move(operands));
}

}  // namespace

strided_runs::strided_runs(const strided_axis* its_axes, std::size_t rank, std::int64_t group_step,
                           std::size_t run_values, std::size_t side_by_side)
    : run_shift_(std::countr_zero(run_values)), group_step_(group_step) {
  std::vector axes(its_axes, its_axes + rank);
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

wire add_frames(const stage_input& input, std::size_t size, std::size_t overlap, leftover rest, const taper_code& taper,
                const gpu_code& kernels) {
  require_positive(size, "frames", "a size");
  if (overlap >= size) {
    throw usage_error(fmt::format("frames of {} can overlap by {} at most, not {}", size, size - 1, overlap));
  }
  if (rest == leftover::shorten)
    throw usage_error("frames are all of one size, so the last one can be dropped or padded, but not shortened");
  std::vector<std::size_t> sizes(input.values.dims.begin(), input.values.dims.end());
  sizes.push_back(size);
  const std::size_t width = input.values.dims.count();
  return add_strided({.name = "frames",
                      .outputs = {with_dims(input.values, sizes, false)},
                      .rate = {1, size - overlap, size - 1},
                      .leftover = rest,
                      .history = size - 1},
                     input, {{width, 1}, {size, static_cast<std::int64_t>(width)}}, 0, kernels, taper);
}

wire add_decimate(const stage_input& input, std::size_t factor, const gpu_code& kernels) {
  require_positive(factor, "decimate", "a factor");
  return add_strided({.name = "decimate", .outputs = {input.values}, .rate = {1, factor}}, input,
                     {{input.values.dims.count(), 1}}, 0, kernels);
}

wire reshaped(const wire& from, const dims& sizes) {
  port seen = port_of(from);
  if (sizes.count() != seen.dims.count()) {
    throw usage_error(fmt::format("{} cannot be reshaped to {}", title_of(seen.name, seen.dims), to_string(sizes)));
  }
  seen.dims = sizes;
  seen.has_bins = true;
  return {from.from, from.output, std::make_shared<const port>(std::move(seen))};
}

wire add_transpose(const stage_input& input, const std::vector<int>& axes, const gpu_code& kernels) {
  const port& in = input.values;
  const auto rank = static_cast<int>(in.dims.rank());
  std::vector<int> reversed(in.dims.rank());
  std::iota(reversed.rbegin(), reversed.rend(), 0);
  std::vector<int> order = axes.empty() ? reversed : axes;
  for (int& axis : order) axis += axis < 0 ? rank : 0;
  if (!std::ranges::is_permutation(order, reversed)) {
    throw usage_error(fmt::format("transpose needs each axis of {} once, not ({})", title_of(input.name, in.dims),
                                  fmt::join(axes, ", ")));
  }
  const std::vector<strided_axis> given = axes_in_order(in.dims);
  std::vector<strided_axis> moved(order.size());
  std::ranges::transform(order, moved.begin(), [&](int axis) { return given[axis]; });
  return add_strided({.name = "transpose", .outputs = {with_axes(in, moved, in.shape().length == 1)}}, input, moved, 0,
                     kernels);
}

wire add_slice(const stage_input& input, int axis, std::size_t first, std::size_t end, std::size_t step,
               const gpu_code& kernels) {
  const port& in = input.values;
  require_positive(step, "slice", "a step");
  const unsigned own = static_cast<unsigned>(axis) + (axis < 0 ? in.dims.rank() : 0);
  if (own >= in.dims.rank() || first >= end || end > in.dims[own]) {
    throw usage_error(
        fmt::format("{} has no slice from {} to {} on axis {}", title_of(input.name, in.dims), first, end, axis));
  }
  std::vector<strided_axis> kept = axes_in_order(in.dims);
  strided_axis& cut = kept[own];
  const std::size_t offset = first * cut.step;
  cut = {(end - first - 1) / step + 1, cut.step * static_cast<std::int64_t>(std::min(step, end))};
  return add_strided({.name = "slice", .outputs = {with_axes(in, kept, in.shape().length == 1)}}, input, kept, offset,
                     kernels);
}

wire add_unframe(const stage_input& input, const gpu_code& kernels) {
  std::vector<strided_axis> moved = axes_in_order(input.values.dims);
  stage unframe{.name = "unframe", .outputs = {with_axes(input.values, {}, true)}};
  if (!moved.empty()) {
    std::ranges::rotate(moved, moved.end() - 1);
    unframe.rate.out = static_cast<std::uint32_t>(moved.front().size);
    unframe.outputs = {with_axes(input.values, std::span(moved).subspan(1), true)};
  }
  return add_strided(std::move(unframe), input, moved, 0, kernels);
}

}  // namespace sluice::detail
