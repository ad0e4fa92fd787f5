#pragma once

// Recursive filters, as second-order sections. Values are floats or doubles, real or complex, and each channel is on
// its own. The arithmetic and the state are doubles. The kernels are in the library, so any compiler may call these.

#include "sluice/flow/signal.hpp"

namespace sluice {

/// One row of SciPy's `sos`: the filter `(b0 + b1 / z + b2 / z^2) / (a0 + a1 / z + a2 / z^2)`.
struct biquad {
  double b0 = 1;
  double b1 = 0;
  double b2 = 0;
  double a0 = 1;
  double a1 = 0;
  double a2 = 0;
};

/// How a zero-phase filter extends the stream at both ends: SciPy's `padtype` and `padlen`.
struct filter_padding {
  sluice::edge edge = sluice::edge::odd;
  std::optional<std::size_t> items;  ///< By default three times the filter's order, and three more.
};

namespace detail {

// These throw `usage_error` for values that are not floating-point, and for a filter that cannot run.
wire add_iir(const wire& values, std::span<const biquad> sections);
wire add_zero_phase_iir(const wire& values, std::span<const biquad> sections, const filter_padding& padding);

/// Makes a stage fail at the end of a stream of no more than so many items.
void require_longer_than_padding(stage& filter, std::size_t items);

}  // namespace detail

inline namespace SLUICE_COMPILER {

/// SciPy's `sosfilt`, starting from rest.
template <detail::signal_like X>
detail::signal_for<X> iir(const X& values, const std::vector<biquad>& sections) {
  return detail::signal_for<X>(detail::add_iir(wire_of(detail::signal_for<X>(values)), sections));
}

/// SciPy's `sosfiltfilt`: the filter forwards and then backwards. It looks as far ahead as its poles take to settle.
template <detail::signal_like X>
detail::signal_for<X> zero_phase_iir(const X& values, const std::vector<biquad>& sections,
                                     const filter_padding& padding = {}) {
  return detail::signal_for<X>(detail::add_zero_phase_iir(wire_of(detail::signal_for<X>(values)), sections, padding));
}

}  // namespace SLUICE_COMPILER
}  // namespace sluice
