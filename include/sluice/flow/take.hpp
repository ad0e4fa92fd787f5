#pragma once

// Stages that pick and join the values within each item. Their operands are stored first. The kernels are in the
// library, so any compiler may call these.

#include "sluice/detail/item_launchers.hpp"

namespace sluice {
namespace detail {

template <class First, class... Others>
signal<typename First::value_type> joined(int axis, bool stacks, const First& first, const Others&... others) {
  using T = typename First::value_type;
  static_assert((std::is_same_v<T, typename Others::value_type> && ...),
                "sluice: the pieces must be of one type; convert them with sluice::cast");
  return signal<T>(add_concatenation(port_with_dims<T>({}), {sized(first), sized(others)...}, axis, stacks));
}

}  // namespace detail

/// `numpy.take` for each item: the dimensions of `indices` replace that axis of `values`. Either may be a table or a
/// parameter. Negative indices and axes count from the last. An index outside the axis is a `usage_error` in a table,
/// and otherwise fails the run.
template <detail::stage_operand X, detail::stage_operand Indices>
signal<typename X::value_type> take(const X& values, const Indices& indices, int axis = 0) {
  using T = typename X::value_type;
  using index = typename Indices::value_type;
  static_assert(std::is_integral_v<index> && !std::is_same_v<index, bool>, "sluice: indices must be integers");
  return signal<T>(detail::add_take(detail::port_with_dims<T>({}), detail::sized(values),
                                    detail::number_type_of<index>(), detail::sized(indices), axis));
}

/// `numpy.concatenate` for each item, of signals and tables.
template <detail::stage_operand... Pieces>
auto concatenate(int axis, const Pieces&... pieces) {
  return detail::joined(axis, false, pieces...);
}

/// `numpy.stack`, in the same way.
template <detail::stage_operand... Pieces>
auto stack(int axis, const Pieces&... pieces) {
  return detail::joined(axis, true, pieces...);
}

}  // namespace sluice
