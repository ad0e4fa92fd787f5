#pragma once

// The gather that only moves values, with a fixed step along each axis of its output: frames, decimation, slices and
// transposition. It reads each value where it is needed, so any expression fuses with it.

#include "sluice/kernels/reader.hpp"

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
  strided_runs(const strided_axis* its_axes, std::size_t rank, std::int64_t group_step, std::size_t run_values,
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

  digit digits_[most_axes + 1];  // The fastest first. The last axis has two.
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
  const void* taper;
  int taper_step;  ///< Zero for a taper of one value, since `bin` then means nothing.

  /// Each item is a group if the stage gives several outputs for one.
  [[nodiscard]] SLUICE_FN std::uint64_t groups(const extent& in) const {
    return rate.out == 1 ? out.get().count : in.count;
  }
  [[nodiscard]] SLUICE_FN std::ptrdiff_t first_value(const extent& in, std::uint32_t width) const {
    return offset +
           (rate.out == 1 ? static_cast<std::ptrdiff_t>(out.get().position * rate.in - in.position) * width : 0);
  }
};

/// Stands for a taper's type where there is none.
struct no_taper {};

template <class Taper, class T>
SLUICE_FN T tapered(const T& value, [[maybe_unused]] const void* taper, [[maybe_unused]] std::ptrdiff_t bin) {
  if constexpr (std::is_same_v<Taper, no_taper>) {
    return value;
  } else {
    return static_cast<T>(value * static_cast<const Taper*>(taper)[bin]);
  }
}

}  // namespace sluice::detail
