#pragma once

// What the functions of gathers and stencils are given. On the simulated device, a read outside what was declared fails
// the run.

#include "sluice/kernels/chunk.hpp"
#include "sluice/kernels/edge.hpp"

namespace sluice {

class dims;

namespace detail {

/// Throws `error`.
[[noreturn]] void refuse_read(const char* what, std::ptrdiff_t index, std::ptrdiff_t first, std::ptrdiff_t last);

/// `checks` is a constant in the loops that must be fast, so that this leaves no code there.
SLUICE_FN inline void check_read([[maybe_unused]] bool checks, [[maybe_unused]] const char* what,
                                 [[maybe_unused]] std::ptrdiff_t index, [[maybe_unused]] std::ptrdiff_t first,
                                 [[maybe_unused]] std::ptrdiff_t last) {
#ifndef __CUDA_ARCH__
  if (checks && (index < first || index > last)) refuse_read(what, index, first, last);
#endif
}

/// The axes of an item or a table.
struct axes {
  /// The number of values in the whole, in one step along the first axis, along the second, and so on.
  int values[most_axes + 1] = {1, 1, 1, 1, 1};

  axes() = default;
  explicit axes(const dims& sizes);

  /// The last index runs over all the axes that are left.
  template <unsigned Axis = 0, class... Rest>
  [[nodiscard]] SLUICE_FN int column(bool checks, std::ptrdiff_t index = 0, Rest... rest) const {
    static_assert(Axis < most_axes, "sluice: there are four axes at most");
    if constexpr (sizeof...(Rest) == 0) {
      check_read(checks, "index", index, 0, values[Axis] - 1);
      return static_cast<int>(index);
    } else {
      check_read(checks, "index", index, 0, checks ? values[Axis] / values[Axis + 1] - 1 : 0);
      return static_cast<int>(index) * values[Axis + 1] +
             column<Axis + 1>(checks, static_cast<std::ptrdiff_t>(rest)...);
    }
  }
};

/// Where an item's values lie: `step` apart, and `pitch` from those of the next item.
template <class T>
struct item_values {
  const T* values;
  int pitch;
  int step = 1;
};

/// The items that one output may read, counted from its own.
struct item_range {
  std::int64_t first = 0;
  std::int64_t last = 0;
};

/// How far a stencil's function may read, and with which steps.
struct stencil_reach {
  int before[3];
  int after[3];
  int step[2];
  int first_axis;  ///< Where the axis that the user calls 0 is among the three.
};

}  // namespace detail

/// Which value a gather is computing.
struct gather_index {
  std::uint64_t position;  ///< Of its item, in the output.
  int column;              ///< Its place among the item's values.
  int coordinates[detail::most_axes];
  /// How many items its group has: `rate.lead + 1`, or fewer in the last group under `leftover::shorten`.
  std::int64_t items;

  /// Its index on one axis of the output.
  SLUICE_FN int operator[](unsigned axis) const { return coordinates[axis]; }
};

/// A signal, around the item that an output starts from.
template <class T>
class signal_view {
 public:
  SLUICE_FN signal_view(detail::item_values<T> item, const detail::axes& axes, detail::item_range range, bool checks)
      : item_(item), axes_(axes), range_(range), checks_(checks) {}

  /// A value of the item `k` positions on. With fewer indices than axes, the last one runs over all that are left.
  template <class... Index>
  SLUICE_FN const T& operator()(std::ptrdiff_t k, Index... index) const {
    detail::check_read(checks_, "item", k, range_.first, range_.last);
    return item_.values[k * item_.pitch + axes_.column(checks_, static_cast<std::ptrdiff_t>(index)...) * item_.step];
  }
  /// The number of values in an item.
  [[nodiscard]] SLUICE_FN int width() const { return axes_.values[0]; }

 private:
  detail::item_values<T> item_;
  detail::axes axes_;
  detail::item_range range_;
  bool checks_;
};

/// A table, or a parameter that is an array.
template <class T>
class table_view {
 public:
  SLUICE_FN table_view(const T* values, const detail::axes& axes, bool checks)
      : values_(values), axes_(axes), checks_(checks) {}

  /// With fewer indices than axes, the last one runs over all that are left.
  template <class... Index>
  SLUICE_FN const T& operator()(Index... index) const {
    return values_[axes_.column(checks_, static_cast<std::ptrdiff_t>(index)...)];
  }
  SLUICE_FN const T& operator[](std::ptrdiff_t index) const { return (*this)(index); }
  [[nodiscard]] SLUICE_FN int size() const { return axes_.values[0]; }

 private:
  const T* values_;
  detail::axes axes_;
  bool checks_;
};

/// The values around one value. A stencil of size n reaches from `-(n / 2)` to `(n - 1) / 2`.
template <class T>
class neighbours {
 public:
  /// The value lies `row` rows after `start`.
  SLUICE_FN neighbours(const T* start, const detail::stencil_reach& reach, bool checks, int row = 0)
      : start_(start), row_(row), reach_(reach), checks_(checks) {}

  /// The value at these offsets along the last axes.
  SLUICE_FN const T& operator()(int column) const { return (*this)(0, 0, column); }
  SLUICE_FN const T& operator()(int row, int column) const { return (*this)(0, row, column); }
  SLUICE_FN const T& operator()(int plane, int row, int column) const {
    detail::check_read(checks_, "offset", plane, -reach_.before[0], reach_.after[0]);
    detail::check_read(checks_, "offset", row, -reach_.before[1], reach_.after[1]);
    detail::check_read(checks_, "offset", column, -reach_.before[2], reach_.after[2]);
    return start_[plane * reach_.step[0] + (row_ + row) * reach_.step[1] + column];
  }

  /// The lowest and the highest offset along one of the stencil's axes.
  [[nodiscard]] SLUICE_FN int first(int axis) const { return -pick(reach_.before, axis); }
  [[nodiscard]] SLUICE_FN int last(int axis) const { return pick(reach_.after, axis); }

 private:
  [[nodiscard]] SLUICE_FN int pick(const int (&of)[3], int axis) const {
    const int own = reach_.first_axis + axis;
    return own == 0 ? of[0] : own == 1 ? of[1] : of[2];
  }

  const T* start_;
  int row_;
  detail::stencil_reach reach_;
  bool checks_;
};

}  // namespace sluice
