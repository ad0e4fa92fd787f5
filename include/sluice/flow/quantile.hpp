#pragma once

// Exact medians and quantiles, along an axis of each item or over groups and windows of the stream. No reducer can
// give them, since they need all of their values at once.

#include "sluice/detail/item_launchers.hpp"
#include "sluice/flow/arithmetic.hpp"

#ifdef __CUDACC__
#include "sluice/kernels/quantile.cuh"
#endif

namespace sluice {
namespace detail {

/// The narrower of `float` and `double` that holds a number.
template <class T>
using floating_for = std::conditional_t<std::is_same_v<T, float> || sizeof(T) <= 2, float, double>;

inline namespace SLUICE_COMPILER {

/// The values as `To`. A stored signal of that type stays one.
template <class To, class X>
auto numbers_as(const X& values) {
  static_assert(std::is_arithmetic_v<typename X::value_type>, "sluice: this stage takes real numbers");
  if constexpr (std::is_same_v<typename X::value_type, To>) {
    return values;
  } else {
    return cast<To>(values);
  }
}

template <class X>
auto as_floating(const X& values) {
  return numbers_as<floating_for<typename X::value_type>>(values);
}

/// `add(input, code)` makes the stage. `Slides` says that its windows start at every item.
template <class X, bool Slides = false, class Input, class Add>
auto make_quantile(const Input& input, double q, const Add& add) {
  using Out = std::conditional_t<std::is_same_v<typename X::value_type, float>, float, double>;
  constexpr quantile_slots slots{16, 16};
  return signal<Out>(add(
      input, quantile_code{
                 {q, q == 0.5 ? quantile_method::median : quantile_method::linear},
                 number_type_of<Out>(),
                 slots,
                 SLUICE_DETAIL_KERNELS((Slides ? 0b1101 : 0b0111),
                                       quantile_kernels<typename Input::evaluator, Out, slots.alone, slots.in_warp>)}));
}

}  // namespace SLUICE_COMPILER
}  // namespace detail

inline namespace SLUICE_COMPILER {

/// The quantile `q` of each item along one of its dimensions, which the result lacks. 0.5 gives the median.
template <detail::signal_like X>
auto quantile_axis(const X& values, int axis, double q) {
  return detail::make_quantile<X>(
      detail::fuse_input(detail::as_floating(values)), q,
      [&](const auto& input, const auto& code) { return detail::add_quantile_axis(input, axis, code); });
}

/// The quantile `q` of each `size` items. `last` says what becomes of the items after the stream's last whole group.
template <detail::signal_like X>
auto quantile_every(const X& values, std::size_t size, double q, leftover last = leftover::drop) {
  return detail::make_quantile<X>(
      detail::fuse_input_across_chunks(detail::as_floating(values)), q,
      [&](const auto& input, const auto& code) { return detail::add_quantile_every(input, size, last, code); });
}

/// For each item, the quantile `q` of the `size` items that end with it, or that lie around it if `centred`.
template <detail::signal_like X>
auto rolling_quantile(const X& values, std::size_t size, double q, bool centred = false) {
  return detail::make_quantile<X, true>(
      detail::fuse_input_across_chunks(detail::as_floating(values)), q,
      [&](const auto& input, const auto& code) { return detail::add_rolling_quantile(input, size, centred, code); });
}

}  // namespace SLUICE_COMPILER
}  // namespace sluice
