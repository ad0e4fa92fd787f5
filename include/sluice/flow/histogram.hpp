#pragma once

#include <cfloat>

#include "sluice/flow/expression.hpp"

#ifdef __CUDACC__
#include "sluice/kernels/histogram.cuh"
#endif

namespace sluice {
namespace detail {

template <class T>
void widen_to_doubles(const void* values, std::size_t count, double* to) {
  vectorised([=] {
    for (std::size_t at = 0; at < count; ++at) to[at] = static_cast<double>(static_cast<const T*>(values)[at]);
  });
}

}  // namespace detail

inline namespace SLUICE_COMPILER {

/// A summary of how many values fall in each of `bins` equal bins from `low` to `high`, for each channel in turn.
/// As in NumPy, the last bin includes `high`, other values and NaNs are not counted, and floats have floats as edges.
template <detail::signal_like X>
signal<std::uint64_t> histogram(const X& values, std::size_t bins, double low, double high) {
  using T = typename X::value_type;
  constexpr bool fits = requires(const T& value) { static_cast<double>(value); };
  static_assert(fits, "sluice: a histogram counts real numbers; map these values to one first");
  if constexpr (fits) {
    return signal<std::uint64_t>(detail::add_histogram(
        detail::fuse_input(values),
        {bins, low, high, std::is_same_v<T, float> ? FLT_MANT_DIG : DBL_MANT_DIG, detail::widen_to_doubles<T>},
        SLUICE_DETAIL_KERNELS(1, detail::histogram_kernels<detail::input_evaluator<X>>)));
  } else {
    return detail::stand_in<std::uint64_t>();
  }
}

}  // namespace SLUICE_COMPILER
}  // namespace sluice
