#pragma once

#include <cmath>
#include <complex>
#include <limits>
#include <span>
#include <vector>

#include "sluice/runtime/any_pipeline.hpp"
#include "support/devices.hpp"

namespace test {

using numbers = std::vector<std::complex<double>>;

/// Real or complex, with each part from -1 to 1.
template <class T>
std::vector<T> noise_of(std::size_t count, std::uint64_t seed) {
  const std::vector<float> parts = noise(2 * count, seed);
  std::vector<T> values(count);
  for (std::size_t at = 0; at < count; ++at) {
    values[at] = parts[2 * at];
    if constexpr (!std::is_floating_point_v<T>) values[at].imag(parts[2 * at + 1]);
  }
  return values;
}

template <class T>
numbers widened(const std::vector<T>& values) {
  numbers wide;
  wide.reserve(values.size());
  for (const T& value : values) wide.emplace_back(std::real(value), std::imag(value));
  return wide;
}

template <class Out, class In>
std::vector<Out> result_of(const sluice::any_pipeline& tested, const std::vector<In>& x, const sluice::schedule& how) {
  std::vector<Out> y;
  tested.run(std::array{sluice::any_input(x)}, std::array{sluice::any_output(y)}, how);
  return y;
}

/// SciPy's upfirdn, from its definition.
inline numbers upfirdn(const numbers& x, const numbers& taps, std::size_t channels, std::size_t up, std::size_t down) {
  numbers y;
  for (std::size_t at = 0; at < x.size() / channels * up; at += down) {
    for (std::size_t channel = 0; channel < channels; ++channel) {
      y.emplace_back();
      for (std::size_t tap = at % up; tap < taps.size() && tap <= at; tap += up) {
        y.back() += taps[tap] * x[(at - tap) / up * channels + channel];
      }
    }
  }
  return y;
}

inline bool is_finite(std::complex<double> z) { return std::isfinite(z.real()) && std::isfinite(z.imag()); }

/// The largest distance between values. It is infinite unless the lengths agree, and the same values are finite.
inline double largest_error(const numbers& found, const numbers& expected) {
  constexpr double infinite = std::numeric_limits<double>::infinity();
  if (found.size() != expected.size()) return infinite;
  double worst = 0;
  for (std::size_t at = 0; at < found.size(); ++at) {
    if (is_finite(found[at]) != is_finite(expected[at])) return infinite;
    if (is_finite(found[at])) worst = std::max(worst, std::abs(found[at] - expected[at]));
  }
  return worst;
}

/// Whether they are equal, taking any two values that are not finite as equal.
inline bool same_values(const numbers& found, const numbers& expected) { return largest_error(found, expected) == 0; }

}  // namespace test
