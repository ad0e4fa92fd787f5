#pragma once

// Stages that rearrange the values within each item. An expression before them fuses with them, except for `reshape`.

#include "sluice/detail/strided_code.hpp"

namespace sluice {
inline namespace SLUICE_COMPILER {

/// The same values with other dimensions. It runs no kernel and copies nothing.
template <detail::signal_like X>
detail::signal_for<X> reshape(const X& values, const dims& sizes) {
  return detail::signal_for<X>(detail::reshaped(wire_of(detail::signal_for<X>(values)), sizes));
}

/// Axis k of the result is axis `axes[k]` of the input, where a negative one counts from the last. By default the axes
/// are reversed.
template <detail::signal_like X>
detail::signal_for<X> transpose(const X& values, const std::vector<int>& axes = {}) {
  const auto input = detail::fuse_input(values);
  return detail::signal_for<X>(detail::add_transpose(input, axes, detail::kernels_of_strided(input)));
}

/// Keeps the indices `first`, `first + step` and so on, before `end`, of one axis. A negative `axis` counts from the
/// last.
template <detail::signal_like X>
detail::signal_for<X> slice(const X& values, int axis, std::size_t first, std::size_t end, std::size_t step = 1) {
  const auto input = detail::fuse_input(values);
  return detail::signal_for<X>(detail::add_slice(input, axis, first, end, step, detail::kernels_of_strided(input)));
}

/// Undoes `frames`: each index of the last axis becomes an item.
template <detail::signal_like X>
detail::signal_for<X> unframe(const X& values) {
  const auto input = detail::fuse_input(values);
  return detail::signal_for<X>(detail::add_unframe(input, detail::kernels_of_strided(input)));
}

}  // namespace SLUICE_COMPILER
}  // namespace sluice
