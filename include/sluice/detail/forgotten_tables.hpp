#pragma once

// Overloads for an array that was not made a `table`. Each gives one short error in place of a list of candidates.

#include "sluice/detail/mistakes.hpp"

namespace sluice {
inline namespace SLUICE_COMPILER {

template <detail::signal_like X, detail::plain_array Taper, class... Rest>
detail::signal_for<X> frames(const X& values, const Taper&, Rest...) {
  static_assert(!detail::plain_array<Taper>, "sluice: wrap the taper in table()");
  return values;
}

template <detail::signal_like X, detail::plain_array Taps, class... Rest>
detail::signal_for<X> fir(const X& values, const Taps&, Rest...) {
  static_assert(!detail::plain_array<Taps>, "sluice: wrap the taps in table()");
  return values;
}

template <detail::signal_like X, detail::plain_array Taps, class... Rest>
detail::signal_for<X> resample(const X& values, const Taps&, Rest...) {
  static_assert(!detail::plain_array<Taps>, "sluice: wrap the taps in table()");
  return values;
}

}  // namespace SLUICE_COMPILER
}  // namespace sluice
