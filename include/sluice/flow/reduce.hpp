#pragma once

// Reductions and scans. Each value of an item, that is each channel and each bin of a frame, is on its own.
// The maps before them fuse into their kernels.

#include "sluice/detail/reducer_code.hpp"
#include "sluice/detail/reducer_traits.hpp"
#include "sluice/flow/expression.hpp"
#include "sluice/flow/reducers.hpp"

#ifdef __CUDACC__
#include "sluice/kernels/row_folds.cuh"
#endif

namespace sluice {
namespace detail {
inline namespace SLUICE_COMPILER {

template <class X, class Reducer>
gpu_code kernels_of_reduction() {
  return SLUICE_DETAIL_KERNELS(reduction_kernels, fold_kernels<group_fold<Reducer>, chunk_source<input_evaluator<X>>>);
}

template <class Reducer, bool OverBins, class X>
row_kernels kernels_of_rows([[maybe_unused]] const X& values) {
  using evaluator = typename decltype(fuse_rows(values))::evaluator;
  if constexpr (folds_in_team(rows_of_map<evaluator>::layout, OverBins, sizeof(typename X::value_type),
                              sizeof(accumulator_t<Reducer>))) {
    [[maybe_unused]] constexpr auto direction = OverBins ? fold_direction::over_bins : fold_direction::along_stream;
    return {link_for(fuse_rows(values)),
            SLUICE_DETAIL_KERNELS((kernels_for_rows | (OverBins ? 0 : 1U << reduce_totals)),
                                  fold_rows_kernels<Reducer, rows_of_map<evaluator>, direction>)};
  } else {
    return {};
  }
}

template <class X, class Reducer>
gpu_code kernels_of_scan() {
  return SLUICE_DETAIL_KERNELS(scan_kernels, fold_kernels<scan_fold<Reducer>, chunk_source<input_evaluator<X>>>);
}

}  // namespace SLUICE_COMPILER
}  // namespace detail

inline namespace SLUICE_COMPILER {

/// Reduces the whole stream to a summary: one item at the end, and one for each `snapshot` of a live run.
template <detail::signal_like X, class Reducer>
auto reduce(const X& values, Reducer reducer, detail::input_check<Reducer, typename X::value_type> = {}) {
  using T = typename X::value_type;
  SLUICE_DETAIL_REQUIRE_REDUCER(Reducer, T);
  if constexpr (detail::reducer_of<Reducer, T>) {
    return signal<detail::result_t<Reducer>>(detail::add_reduce(
        detail::fuse_input(values), detail::reducer_loops<Reducer, T>::for_reduction(reducer),
        detail::kernels_of_reduction<X, Reducer>(), detail::kernels_of_rows<Reducer, false>(values)));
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
    return signal<detail::result_t<Reducer>>(detail::add_reduce_every(
        detail::fuse_input(values), size, last, detail::reducer_loops<Reducer, T>::for_reduction(reducer),
        detail::kernels_of_reduction<X, Reducer>(), detail::kernels_of_rows<Reducer, false>(values)));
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
    return signal<detail::result_t<Reducer>>(detail::add_reduce_axis(
        detail::fuse_input(values), axis, detail::reducer_loops<Reducer, T>::for_reduction(reducer),
        detail::kernels_of_reduction<X, Reducer>(), detail::kernels_of_rows<Reducer, true>(values)));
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
    return signal<detail::result_t<Reducer>>(detail::add_scan(detail::fuse_input(values), name,
                                                              detail::reducer_loops<Reducer, T>::for_scan(reducer),
                                                              detail::kernels_of_scan<X, Reducer>()));
  } else {
    return detail::stand_in<detail::meant_total_t<Reducer, T>>();
  }
}

}  // namespace SLUICE_COMPILER
}  // namespace sluice
