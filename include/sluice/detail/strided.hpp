#pragma once

// The gather that only moves values, with a fixed step along each axis of its output: frames, decimation, slices and
// transposition. It reads each value where it is needed, so any expression fuses with it.

#include "sluice/flow/expression.hpp"

namespace sluice::detail {

/// One axis of what a group of items becomes, and how far one step along it moves in the input's values.
struct strided_axis {
  std::size_t size;
  std::int64_t step;
};

/// Cuts the output into runs of values that lie side by side, in an order in which neighbouring runs read
/// neighbouring values.
class strided_runs {
 public:
  struct run {
    std::ptrdiff_t from;  ///< Counted from the first group's first value.
    std::ptrdiff_t to;
    int bin;    ///< Of its first value, along the last axis that is longer than 1.
    int count;  ///< It may be zero or less.
  };

  /// `group_step` values of the input lie between two groups. `run_values` is a power of two, and `side_by_side` runs
  /// of a row stay neighbours.
  strided_runs(std::vector<strided_axis> axes, std::int64_t group_step, std::size_t run_values,
               std::size_t side_by_side);

  [[nodiscard]] SLUICE_FN std::int64_t step() const { return step_; }
  [[nodiscard]] SLUICE_FN std::uint64_t count(std::uint64_t groups) const {
    return along_groups_ ? (groups + (1U << run_shift_) - 1) >> run_shift_ : groups * runs_per_group_.divisor();
  }

  [[nodiscard]] SLUICE_FN run at(std::uint64_t index, std::uint64_t groups) const {
    const int most = 1 << run_shift_;
    if (along_groups_) {
      const auto first = static_cast<std::ptrdiff_t>(index << run_shift_);
      const std::ptrdiff_t left = static_cast<std::ptrdiff_t>(groups) - first;
      return {first * step_, first, 0, left < most ? static_cast<int>(left) : most};
    }
    const auto group = static_cast<std::ptrdiff_t>(runs_per_group_.quotient(index));
    std::uint32_t rest = runs_per_group_.remainder(index);
    run found{group * group_step_, group * group_values_, 0, 0};
    SLUICE_DETAIL_UNROLL
    for (const digit& each : digits_) {
      const std::uint32_t value = each.base.remainder(rest);
      rest = each.base.quotient(rest);
      found.from += value * each.from_step;
      found.to += value * each.to_step;
      found.bin += static_cast<int>(value * each.bin_step);
    }
    found.count = length_ - found.bin < most ? length_ - found.bin : most;
    return found;
  }

 private:
  struct digit {
    divider32 base;
    std::uint32_t bin_step = 0;
    std::uint32_t to_step = 0;
    std::int64_t from_step = 0;
  };

  digit digits_[dims::most + 1];  // The fastest first. The last axis has two.
  divider64 runs_per_group_;
  unsigned run_shift_ = 0;
  int length_ = 1;
  std::uint32_t group_values_ = 1;
  std::int64_t group_step_ = 0;
  std::int64_t step_ = 0;
  bool along_groups_ = false;  // A group is one value, so runs cross groups.
};

/// One call.
struct strided_chunk {
  strided_runs runs;
  sluice::rate rate;
  std::ptrdiff_t offset;  ///< Of a group's first value within its first item.
  extent_ref out;

  /// Each item is a group if the stage gives several outputs for one.
  [[nodiscard]] SLUICE_FN std::uint64_t groups(const extent& in) const {
    return rate.out == 1 ? out.get().count : in.count;
  }
  [[nodiscard]] SLUICE_FN std::ptrdiff_t first_value(const extent& in, std::uint32_t width) const {
    return offset +
           (rate.out == 1 ? static_cast<std::ptrdiff_t>(out.get().position * rate.in - in.position) * width : 0);
  }
};

struct unchanged {
  static void bind(const call&) {}
  template <class T>
  SLUICE_FN T operator()(const T& value, std::ptrdiff_t) const {
    return value;
  }
};

template <class Evaluator, class Finish, class T>
void strided_on_cpu(const call& arguments, const reader<Evaluator>& from, const strided_chunk& chunk,
                    const Finish& finish, std::size_t run_values, T* out) {
  const extent in = from.chunk.items.get();
  const std::uint64_t groups = chunk.groups(in);
  const std::ptrdiff_t start = chunk.first_value(in, from.width());
  const std::int64_t step = chunk.runs.step();
  const std::ptrdiff_t stream_end = from.stream_end();
  spread_over(arguments, chunk.runs.count(groups), 1 + (1U << 15U) / run_values,
              [&](std::size_t begin, std::size_t end) {
                for (std::size_t index = begin; index < end; ++index) {
                  const strided_runs::run run = chunk.runs.at(index, groups);
                  const std::ptrdiff_t first = start + run.from;
                  T* const to = out + run.to;
                  if (step == 1 && run.count >= 16 && first + run.count <= stream_end) {
                    from.for_each(first, run.count, [to, finish, bin = run.bin](std::size_t each, const T& value) {
                      to[each] = finish(value, bin + static_cast<std::ptrdiff_t>(each));  // An int would stay scalar.
                    });
                    continue;
                  }
                  for (int each = 0; each < run.count; ++each) {
                    const std::ptrdiff_t at = first + each * step;
                    to[each] = finish(at < stream_end ? from[at] : zero_value<T>(), run.bin + each);
                  }
                }
              });
}

inline namespace SLUICE_COMPILER {

#ifdef __CUDACC__
template <class Evaluator, class Finish, class T>
__global__ void __launch_bounds__(block_threads)
    strided_kernel(const __grid_constant__ reader<Evaluator> from, const __grid_constant__ strided_chunk chunk,
                   Finish finish, T* out, end_flag flag) {
  constexpr int count = map_values<Evaluator>;
  const extent in = from.chunk.items.get();
  const std::uint64_t groups = chunk.groups(in);
  const std::uint64_t runs = chunk.runs.count(groups);
  const std::ptrdiff_t start = chunk.first_value(in, from.width());
  const std::int64_t step = chunk.runs.step();
  const std::ptrdiff_t stream_end = from.stream_end();
  for (std::uint64_t index = blockIdx.x * block_threads + threadIdx.x; index < runs;
       index += gridDim.x * block_threads) {
    const strided_runs::run run = chunk.runs.at(index, groups);
    const std::ptrdiff_t first = start + run.from;
    if (run.count == count && first + (count - 1) * step < stream_end) {
      pack<T, count> values;
      if (step == 1) {
        values = from.template load<count>(first);
      } else {
        SLUICE_DETAIL_UNROLL
        for (int each = 0; each < count; ++each) values[each] = from[first + each * step];
      }
      SLUICE_DETAIL_UNROLL
      for (int each = 0; each < count; ++each) values[each] = finish(values[each], run.bin + each);
      values.store(out + run.to);
    } else {
      SLUICE_DETAIL_KEEP_LOOP
      for (int each = 0; each < run.count; ++each) {
        const std::ptrdiff_t at = first + each * step;
        out[run.to + each] = finish(at < stream_end ? from[at] : zero_value<T>(), run.bin + each);
      }
    }
  }
  raise_flag(flag);
}
#endif

/// Connects a stage that has its output, its rate and its history. Each value becomes `finish(value, bin)`, and
/// `table` is the operand that `finish` binds, if it has one.
template <class Evaluator, class Finish = unchanged>
signal<typename Evaluator::value_type> connect_strided(stage made, const fused_input<Evaluator>& in,
                                                       const std::vector<strided_axis>& axes, std::size_t offset = 0,
                                                       std::shared_ptr<const constant> table = nullptr,
                                                       Finish unbound = {}) {
  using T = typename Evaluator::value_type;
  const bool keeps_pace = made.rate == rate{};
  made.launches = {.capturable = true, .reads_position = !keeps_pace, .takes_records = keeps_pace};
  made.settings.add({offset});
  for (const strided_axis& each : axes) made.settings.add({each.size, static_cast<std::uint64_t>(each.step)});
  std::vector<operand> operands;
  const auto bind = in.add_to(made, operands);
  if (table) operands.push_back({{}, std::move(table)});
  const auto group_step = static_cast<std::int64_t>(made.rate.in * in.shape.width());
  const auto chunk_for = [step = made.rate, offset](const strided_runs& runs, const call& arguments) {
    return strided_chunk{runs, step, static_cast<std::ptrdiff_t>(offset), arguments.out};
  };
  const auto finish_for = [unbound](const call& arguments) {
    Finish bound = unbound;
    bound.bind(arguments);
    return bound;
  };
  // Short runs keep the lines that a transposition reads in the cache.
  const std::size_t cpu_run = strided_runs(axes, group_step, 1, 1).step() == 1 ? 4096 : 64;
  made.cpu = [=, runs = strided_runs(axes, group_step, cpu_run, 1)](const call& arguments) {
    strided_on_cpu(arguments, bind(arguments), chunk_for(runs, arguments), finish_for(arguments), cpu_run,
                   static_cast<T*>(arguments.buffers.back()));
  };
#ifdef __CUDACC__
  made.cuda = [=, runs = strided_runs(axes, group_step, map_values<Evaluator>, 4)](const call& arguments) {
    const std::uint64_t groups = (chunk_for(runs, arguments).rate.out == 1 ? arguments.out : arguments.in).known.count;
    strided_kernel<<<blocks_for(runs.count(groups), block_threads), block_threads, 0, arguments.stream>>>(
        bind(arguments), chunk_for(runs, arguments), finish_for(arguments), static_cast<T*>(arguments.buffers.back()),
        arguments.flag);
  };
  made.launches.raises_flag = true;
#endif
  return signal<T>(connect(std::move(made), std::move(operands)));
}

}  // namespace SLUICE_COMPILER
}  // namespace sluice::detail
