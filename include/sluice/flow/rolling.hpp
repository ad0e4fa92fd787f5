#pragma once

// Shifts and moving reductions. Each value of an item is on its own.

#include "sluice/detail/reducer_traits.hpp"
#include "sluice/detail/rolling_code.hpp"
#include "sluice/detail/stream_launchers.hpp"
#include "sluice/flow/window.hpp"

#ifdef __CUDACC__
#include "sluice/kernels/rolling.cuh"
#endif

namespace sluice {

inline namespace SLUICE_COMPILER {

/// Gives item `t - items` at position t, and zeros where that lies outside the stream. `items` may be negative.
template <detail::signal_like X>
detail::signal_for<X> shift(const X& values, std::int64_t items) {
  return detail::signal_for<X>(detail::add_shift(wire_of(detail::signal_for<X>(values)), items));
}

/// Reduces the items within `reach` of each one, at a cost that does not grow with their number. It passes over NaNs,
/// absent items and what lies outside the stream. An expression before it fuses with it.
template <detail::signal_like X, class Reducer>
auto rolling(const X& values, window_reach reach, Reducer reducer,
             detail::input_check<Reducer, typename X::value_type> = {}) {
  using T = typename X::value_type;
  SLUICE_DETAIL_REQUIRE_REDUCER(Reducer, T);
  if constexpr (detail::reducer_of<Reducer, T>) {
    if (reach.edge != edge::zero) throw usage_error("rolling takes no edge: its windows end where the stream does");
    const auto input = detail::fuse_input_across_chunks(values);
    using evaluator [[maybe_unused]] = typename decltype(input)::evaluator;
    return signal<detail::result_t<Reducer>>(detail::add_rolling(
        input, {reach.history, reach.ahead}, detail::rolling_loops<Reducer, T>::code(reducer),
        SLUICE_DETAIL_KERNELS(detail::all_rolling_kernels, detail::rolling_kernels<Reducer, evaluator>)));
  } else {
    return detail::stand_in<detail::meant_total_t<Reducer, T>>();
  }
}

/// The same for each item and the `size - 1` before it.
template <detail::signal_like X, class Reducer>
auto rolling(const X& values, std::size_t size, Reducer reducer,
             detail::input_check<Reducer, typename X::value_type> checked = {}) {
  detail::require_positive(size, "rolling", "a size");
  return sluice::rolling(values, window_reach{size - 1, 0}, reducer, checked);
}

}  // namespace SLUICE_COMPILER
}  // namespace sluice
