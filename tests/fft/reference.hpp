#pragma once

#include <cmath>
#include <complex>
#include <limits>
#include <numbers>
#include <vector>

#include "filters/reference.hpp"

namespace test {

/// The transform by its definition, with `sign` in the exponent.
inline numbers direct_dft(const numbers& x, double sign = -1) {
  const std::size_t size = x.size();
  numbers roots(size);
  for (std::size_t at = 0; at < size; ++at) {
    roots[at] = std::polar(1.0, sign * 2 * std::numbers::pi * static_cast<double>(at) / static_cast<double>(size));
  }
  numbers bins(size);
  for (std::size_t bin = 0; bin < size; ++bin) {
    for (std::size_t at = 0; at < size; ++at) bins[bin] += x[at] * roots[bin * at % size];
  }
  return bins;
}

/// Infinite if the lengths differ.
template <class Got, class Wanted>
double relative_rms(const std::vector<Got>& got, const std::vector<Wanted>& wanted) {
  if (got.size() != wanted.size()) return std::numeric_limits<double>::infinity();
  double error = 0;
  double size = 0;
  for (std::size_t at = 0; at < got.size(); ++at) {
    error += std::norm(std::complex<double>(got[at]) - std::complex<double>(wanted[at]));
    size += std::norm(wanted[at]);
  }
  return std::sqrt(error / size);
}

}  // namespace test
