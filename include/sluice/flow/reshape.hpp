#pragma once

// Stages that rearrange the values within each item. An expression before them fuses with them, except for `reshape`.

#include "sluice/detail/strided.hpp"

namespace sluice {
namespace detail {

/// A stage without its code, and the steps that it reads with.
struct rearrangement {
  stage made;
  std::vector<strided_axis> axes;
  std::size_t offset = 0;
};

// Each takes a port with the input's name, type and dimensions, and throws `usage_error` for what does not fit them.
wire reshaped(const wire& from, const dims& sizes);
rearrangement transposition(const port& in, const std::vector<int>& axes);
rearrangement slicing(const port& in, int axis, std::size_t first, std::size_t end, std::size_t step);
rearrangement unframing(const port& in);

inline namespace SLUICE_COMPILER {

template <class X, class Plan>
signal_for<X> rearrange(const X& values, const Plan& plan) {
  const auto in = fuse_input(values);
  port described = in.template port_of_type<typename X::value_type>();
  described.name = in.name;
  rearrangement how = plan(described);
  return connect_strided(std::move(how.made), in, how.axes, how.offset);
}

}  // namespace SLUICE_COMPILER
}  // namespace detail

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
  return detail::rearrange(values, [&](const port& in) { return detail::transposition(in, axes); });
}

/// Keeps the indices `first`, `first + step` and so on, before `end`, of one axis. A negative `axis` counts from the
/// last.
template <detail::signal_like X>
detail::signal_for<X> slice(const X& values, int axis, std::size_t first, std::size_t end, std::size_t step = 1) {
  return detail::rearrange(values, [&](const port& in) { return detail::slicing(in, axis, first, end, step); });
}

/// Undoes `frames`: each index of the last axis becomes an item.
template <detail::signal_like X>
detail::signal_for<X> unframe(const X& values) {
  return detail::rearrange(values, detail::unframing);
}

}  // namespace SLUICE_COMPILER
}  // namespace sluice
