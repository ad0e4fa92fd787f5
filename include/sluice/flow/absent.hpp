#pragma once

// Stages that end the absence of items that were skipped, dropped or lost.

#include "sluice/detail/stream_launchers.hpp"
#include "sluice/flow/expression.hpp"

namespace sluice {

inline namespace SLUICE_COMPILER {

/// One `bool` for each item, which is false if the item is absent. It is never absent itself.
template <detail::signal_like X>
signal<bool> present(const X& values) {
  return signal<bool>(detail::add_present(detail::fuse_input(values)));
}

/// The same signal, with `value` in the place of each value of an absent item. None of its items is absent.
template <detail::signal_like X>
detail::signal_for<X> fill(const X& values, const typename X::value_type& value) {
  const table<typename X::value_type> pattern(std::span(&value, 1));
  return detail::signal_for<X>(detail::add_fill(wire_of(detail::signal_for<X>(values)), constant_of(pattern)));
}

}  // namespace SLUICE_COMPILER
}  // namespace sluice
