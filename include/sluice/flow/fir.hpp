#pragma once

// FIR filters. Taps are a `table`, or a `parameter<T[]>` to change them while running. Data and taps may each be real
// or complex, of one precision. Each output is summed in one fixed order, so chunks do not change its bits.
// The kernels are in the library, so any compiler may call these.

#include "sluice/flow/window.hpp"

namespace sluice {
namespace detail {

/// A filter without its types.
struct filter_definition {
  std::string name;
  wire values;
  std::shared_ptr<const constant> taps;
  port output;
  std::size_t real_bytes = 0;  ///< Of a float or a double.
  bool complex_values = false;
  bool complex_taps = false;
  std::size_t up = 1;
  std::size_t down = 1;
  sluice::edge edge = sluice::edge::zero;
  std::size_t ahead = 0;  ///< The first tap meets the item that comes so many after an output's own.

  [[nodiscard]] std::size_t tap_count() const { return taps->bytes.size() / real_bytes / (complex_taps ? 2 : 1); }
  [[nodiscard]] std::vector<operand> operands() const { return {{values}, {{}, taps}}; }
};

/// The stage that sums each output's products. Throws `usage_error` for sizes that make no sense.
stage filter_stage(const filter_definition& filter);

template <class T, class Tap>
using filtered_t = std::conditional_t<is_complex<T>, T, device_t<Tap>>;

template <class T, class Tap>
filter_definition define_filter(const char* name, const signal<T>& x, const constants<Tap>& taps, std::size_t up,
                                std::size_t down, sluice::edge rule = sluice::edge::zero) {
  static_assert(std::is_floating_point_v<real_t<T>> && std::is_same_v<real_t<T>, real_t<device_t<Tap>>>,
                "sluice: a filter's data and taps must be both float or both double, real or complex");
  return {.name = name,
          .values = wire_of(x),
          .taps = constant_of(taps),
          .output = port_for<filtered_t<T, Tap>>(x.shape(), x.dims()),
          .real_bytes = sizeof(real_t<T>),
          .complex_values = is_complex<T>,
          .complex_taps = is_complex<device_t<Tap>>,
          .up = up,
          .down = down,
          .edge = rule};
}

inline wire add_filter(const filter_definition& filter) { return connect(filter_stage(filter), filter.operands()); }

}  // namespace detail

inline namespace SLUICE_COMPILER {

/// `y[n] = sum of taps[k] * x[n - k]`, of which every `decimation`th is computed, starting with the first.
/// `rule` says what comes before the stream.
template <detail::signal_like X, class Tap>
auto fir(const X& values, const detail::constants<Tap>& taps, std::size_t decimation = 1, edge rule = edge::zero) {
  return signal<detail::filtered_t<typename X::value_type, Tap>>(
      detail::add_filter(detail::define_filter("fir", detail::signal_for<X>(values), taps, 1, decimation, rule)));
}

/// Puts `up - 1` zeros after each item, filters, and keeps every `down`th, as SciPy's `upfirdn` does up to the
/// input's end. For unit gain the taps must add up to `up`.
template <detail::signal_like X, class Tap>
auto resample(const X& values, const detail::constants<Tap>& taps, std::size_t up, std::size_t down,
              edge rule = edge::zero) {
  return signal<detail::filtered_t<typename X::value_type, Tap>>(
      detail::add_filter(detail::define_filter("resample", detail::signal_for<X>(values), taps, up, down, rule)));
}

}  // namespace SLUICE_COMPILER
}  // namespace sluice
