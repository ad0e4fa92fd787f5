#pragma once

// Reductions and scans as Folds. A launcher fills in the arguments, and a Fold is those followed by what has types.

#include "sluice/kernels/fold_cut.hpp"
#include "sluice/kernels/reducers.hpp"

namespace sluice::detail {

struct group_arguments {
  const std::uint8_t* absent;
  void* state;
  void* out;
  std::size_t columns;
  std::size_t results;  ///< The groups that give one.
  std::size_t open_group;
  bool pads;
};

/// Gives each group's result. With state, the first group continues it, and the last one, which is open, replaces it.
template <class Reducer>
struct group_fold {
  using value = accumulator_t<Reducer>;
  static constexpr bool leaves_rows_out = true;

  group_arguments given;
  value padding;  ///< Follows the open group in its result.
  Reducer reducer;

  SLUICE_FN value identity() const { return reducer.identity(); }
  SLUICE_FN value combine(const value& earlier, const value& later) const { return reducer.combine(earlier, later); }
  template <class T>
  SLUICE_FN value add(const value& total, const T& element, std::size_t) const {
    return folded(reducer, total, element);
  }
  SLUICE_FN void close(std::size_t group, std::size_t column, value total) const {
    auto* const state = static_cast<value*>(given.state);
    if (group == 0 && state != nullptr) total = combine(state[column], total);
    if (group == given.open_group) {
      state[column] = total;
      if (given.pads) total = combine(total, padding);
    }
    if (group >= given.results) return;
    static_cast<result_t<Reducer>*>(given.out)[group * given.columns + column] = reducer.finish(total);
  }
};

struct scan_arguments {
  const std::uint8_t* absent;
  void* out;
  std::size_t columns;
};

template <class Reducer>
struct scan_fold {
  using value = accumulator_t<Reducer>;
  using result = result_t<Reducer>;
  static constexpr bool leaves_rows_out = true;

  scan_arguments given;
  Reducer reducer;

  SLUICE_FN value identity() const { return reducer.identity(); }
  SLUICE_FN value combine(const value& earlier, const value& later) const { return reducer.combine(earlier, later); }
  template <class T>
  SLUICE_FN value add(const value& total, const T& element, std::size_t) const {
    return folded(reducer, total, element);
  }
  SLUICE_FN void carry(std::size_t, const value&, const value&) const {}
  SLUICE_FN result finish(const value& total) const { return reducer.finish(total); }
  SLUICE_FN void put(std::size_t row, std::size_t column, const result& finished) const {
    static_cast<result*>(given.out)[row * given.columns + column] = finished;
  }
};

}  // namespace sluice::detail
