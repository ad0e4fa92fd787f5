#pragma once

// Reductions and scans. Each value of an item, that is each channel and each bin of a frame, is on its own.
// The maps before them fuse into their kernels.

#include "sluice/flow/fold.hpp"
#include "sluice/flow/reducers.hpp"

namespace sluice {
namespace detail {

/// An item's values as a matrix whose groups run along one axis, and the item that is left without that axis.
struct axis_reduction {
  fold_matrix layout;
  sluice::shape shape;
  sluice::dims dims;
};

/// Throws `usage_error` if there is no such axis.
axis_reduction reduction_along(int axis, const std::string& name, const shape& form, const dims& sizes);

}  // namespace detail

inline namespace SLUICE_COMPILER {

/// Reduces the whole stream to a summary: one item at the end, and one for each `snapshot` of a live run.
template <detail::signal_like X, class Reducer>
auto reduce(const X& values, Reducer reducer, detail::input_check<Reducer, typename X::value_type> = {}) {
  using T = typename X::value_type;
  SLUICE_DETAIL_REQUIRE_REDUCER(Reducer, T);
  if constexpr (detail::reducer_of<Reducer, T>) {
    using total = detail::accumulator_t<Reducer>;
    const auto input = detail::fuse_input(values);
    const std::size_t columns = input.shape.width();
    const auto merge = [reducer, columns](void* earlier, const void* later) {
      for (std::size_t column = 0; column < columns; ++column) {
        total& into = static_cast<total*>(earlier)[column];
        into = reducer.combine(into, static_cast<const total*>(later)[column]);
      }
    };
    return detail::connect_reduction<true>({.name = "reduce",
                                            .outputs = {input.template port_of_type<detail::result_t<Reducer>>()},
                                            .yield = yield::summary,
                                            .split = detail::splits::by_merging{merge},
                                            .launches = {.takes_records = true}},
                                           input, reducer, {.columns = columns});
  } else {
    return detail::stand_in<detail::meant_total_t<Reducer, T>>();
  }
}

/// Reduces each `size` items to one. `last` says what becomes of the items after the stream's last whole group.
template <detail::signal_like X, class Reducer>
auto reduce_every(const X& values, std::size_t size, Reducer reducer, leftover last = leftover::drop,
                  detail::input_check<Reducer, typename X::value_type> = {}) {
  using T = typename X::value_type;
  SLUICE_DETAIL_REQUIRE_REDUCER(Reducer, T);
  if constexpr (detail::reducer_of<Reducer, T>) {
    const auto input = detail::fuse_input(values);
    return detail::connect_reduction({.name = "reduce_every",
                                      .outputs = {input.template port_of_type<detail::result_t<Reducer>>()},
                                      .rate = {1, size, size - 1},
                                      .leftover = last,
                                      .split = detail::splits::by_forgetting{size - 1}},
                                     input, reducer, {.columns = input.shape.width(), .group_rows = size});
  } else {
    return detail::stand_in<detail::meant_total_t<Reducer, T>>();
  }
}

/// Reduces each item along one of its dimensions, which the result lacks. A negative `axis` counts from the last.
template <detail::signal_like X, class Reducer>
auto reduce_axis(const X& values, int axis, Reducer reducer,
                 detail::input_check<Reducer, typename X::value_type> = {}) {
  using T = typename X::value_type;
  SLUICE_DETAIL_REQUIRE_REDUCER(Reducer, T);
  if constexpr (detail::reducer_of<Reducer, T>) {
    const auto input = detail::fuse_input(values);
    const detail::axis_reduction along = detail::reduction_along(axis, input.name, input.shape, input.dims);
    return detail::connect_reduction(
        {.name = "reduce_axis",
         .outputs = {detail::port_for<detail::result_t<Reducer>>(along.shape, along.dims)},
         .launches = {.capturable = true, .takes_records = true},
         .settings = detail::digest().add({along.layout.columns, along.layout.group_rows})},
        input, reducer, along.layout);
  } else {
    return detail::stand_in<detail::meant_total_t<Reducer, T>>();
  }
}

/// For each item, the reduction of it and all before it. Such a stage is sequential: it cannot be split over devices.
template <detail::signal_like X, class Reducer>
auto scan(const X& values, Reducer reducer, const std::string& name = "scan",
          detail::input_check<Reducer, typename X::value_type> = {}) {
  using T = typename X::value_type;
  SLUICE_DETAIL_REQUIRE_REDUCER(Reducer, T);
  if constexpr (detail::reducer_of<Reducer, T>) {
    const auto input = detail::fuse_input(values);
    return detail::connect_scan({.name = name,
                                 .outputs = {input.template port_of_type<detail::result_t<Reducer>>()},
                                 .launches = {.takes_records = true}},
                                input, reducer);
  } else {
    return detail::stand_in<detail::meant_total_t<Reducer, T>>();
  }
}

}  // namespace SLUICE_COMPILER
}  // namespace sluice
