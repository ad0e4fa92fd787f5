#pragma once

// Reductions and scans. Each value of an item, that is each channel and each bin of a frame, is on its own.

#include <span>

#include "sluice/flow/fold.hpp"
#include "sluice/flow/reducers.hpp"

namespace sluice {
namespace detail {

template <class T, class Reducer>
struct column_fold {
  using value = accumulator_t<Reducer>;
  static constexpr bool may_be_wide = true;

  Reducer reducer;
  const T* in;
  result_t<Reducer>* out;
  std::size_t columns;
  extent input;
  extent output;

  column_fold(const Reducer& how, const call& arguments, std::size_t width)
      : reducer(how),
        in(operand_at<T>(arguments, 0)),
        out(static_cast<result_t<Reducer>*>(arguments.buffers.back())),
        columns(width),
        input(arguments.in.known),
        output(arguments.out.known) {}

  SLUICE_FN value identity() const { return reducer.identity(); }
  SLUICE_FN value combine(const value& earlier, const value& later) const { return reducer.combine(earlier, later); }
  SLUICE_FN value load(std::size_t item, std::size_t column) const { return reducer.lift(in[item * columns + column]); }
};

template <class T, class Reducer>
struct reduce_fold : column_fold<T, Reducer> {
  using value = accumulator_t<Reducer>;
  static constexpr bool stores = false;

  [[nodiscard]] value load_all(std::size_t items) const
    requires requires(const Reducer& how, std::span<const T> values) { how.lift_all(values); }
  {
    return this->reducer.lift_all(std::span<const T>(this->in, items));
  }

  SLUICE_FN void carry(std::size_t column, const value&, const value& after) const {
    if (this->output.count != 0) this->out[column] = this->reducer.finish(after);
  }
};

template <class T, class Reducer>
struct scan_fold : column_fold<T, Reducer> {
  using value = accumulator_t<Reducer>;
  static constexpr bool stores = true;

  SLUICE_FN void carry(std::size_t, const value&, const value&) const {}
  SLUICE_FN void store(std::size_t item, std::size_t column, const value&, const value& after) const {
    this->out[item * this->columns + column] = this->reducer.finish(after);
  }
};

/// A scan that starts again with each group, and stores each group's last total.
template <class T, class Reducer>
struct group_fold {
  struct value {
    accumulator_t<Reducer> total;
    bool restarts;
  };
  static constexpr bool stores = true;
  static constexpr bool may_be_wide = true;

  column_fold<T, Reducer> plain;
  std::uint32_t size;
  std::uint32_t lead_in;  ///< Items of the first group that came before the chunk.

  SLUICE_FN value identity() const { return {plain.identity(), false}; }
  SLUICE_FN value combine(const value& earlier, const value& later) const {
    return later.restarts ? later : value{plain.combine(earlier.total, later.total), earlier.restarts};
  }
  SLUICE_FN value load(std::size_t item, std::size_t column) const {
    return {plain.load(item, column), (item + lead_in) % size == 0};
  }
  SLUICE_FN void carry(std::size_t, const value&, const value&) const {}
  SLUICE_FN void store(std::size_t item, std::size_t column, const value&, const value& after) const {
    if ((item + lead_in) % size != size - 1) return;
    plain.out[(item + lead_in) / size * plain.columns + column] = plain.reducer.finish(after.total);
  }
};

inline namespace SLUICE_COMPILER {

template <class Fold, class Reducer>
stage column_stage(const char* name, const Reducer& reducer, shape form) {
  stage made{.name = name, .outputs = {port_for<result_t<Reducer>>(form)}, .launches = {.takes_records = true}};
  make_fold(made, reducer.identity(), form.width(), 1,
            [reducer, form](const call& arguments) { return Fold{{reducer, arguments, form.width()}}; });
  return made;
}

}  // namespace SLUICE_COMPILER
}  // namespace detail

inline namespace SLUICE_COMPILER {

/// Reduces the whole stream to a summary: one item at the end, and one for each `snapshot` of a live run.
template <detail::signal_like X, class Reducer>
signal<detail::result_t<Reducer>> reduce(const X& values, Reducer reducer) {
  using T = typename X::value_type;
  using total = detail::accumulator_t<Reducer>;
  const signal<T>& x = values;
  detail::stage made = detail::column_stage<detail::reduce_fold<T, Reducer>>("reduce", reducer, x.shape());
  made.yield = yield::summary;
  made.split = detail::splits::by_merging{[reducer, columns = x.shape().width()](void* earlier, const void* later) {
    for (std::size_t column = 0; column < columns; ++column) {
      total& into = static_cast<total*>(earlier)[column];
      into = reducer.combine(into, static_cast<const total*>(later)[column]);
    }
  }};
  return detail::attach<detail::result_t<Reducer>>(std::move(made), x);
}

/// Reduces each `size` items to one. A last group that is not full gives none.
template <detail::signal_like X, class Reducer>
signal<detail::result_t<Reducer>> reduce_every(const X& values, std::size_t size, Reducer reducer) {
  using T = typename X::value_type;
  using fold = detail::group_fold<T, Reducer>;
  const signal<T>& x = values;
  detail::stage made{.name = "reduce_every",
                     .outputs = {detail::port_for<detail::result_t<Reducer>>(x.shape())},
                     .rate = {1, size, size - 1},
                     .leftover = leftover::drop,
                     .split = detail::splits::by_forgetting{size - 1}};
  const std::size_t columns = x.shape().width();
  detail::make_fold(made, typename fold::value{reducer.identity(), false}, columns, 1,
                    [=](const detail::call& arguments) {
                      return fold{{reducer, arguments, columns},
                                  static_cast<std::uint32_t>(size),
                                  static_cast<std::uint32_t>(arguments.in.known.position % size)};
                    });
  return detail::attach<detail::result_t<Reducer>>(std::move(made), x);
}

/// For each item, the reduction of it and all before it. Such a stage is sequential: it cannot be split over devices.
template <detail::signal_like X, class Reducer>
signal<detail::result_t<Reducer>> scan(const X& values, Reducer reducer, const std::string& name = "scan") {
  using T = typename X::value_type;
  const signal<T>& x = values;
  return detail::attach<detail::result_t<Reducer>>(
      detail::column_stage<detail::scan_fold<T, Reducer>>(name.c_str(), reducer, x.shape()), x);
}

}  // namespace SLUICE_COMPILER
}  // namespace sluice
