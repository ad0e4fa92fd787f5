#pragma once

#include <cmath>

#include "sluice/flow/pipeline.hpp"

namespace sluice {

struct check_options {
  unsigned schedules = 50;
  std::uint64_t seed = 1;
  /// How far floating-point results may differ, as a share of the output's largest finite magnitude.
  double tolerance = 1e-6;
  /// By default each schedule gets a fresh simulated device, which also finds hazards.
  std::optional<sluice::device> device;
};

/// True if every schedule gave the same results.
struct check_result {
  std::string problem;  ///< The first difference, hazard or failure, with its schedule. Empty if there was none.
  std::size_t output = 0;
  std::optional<std::uint64_t> position;  ///< Of the first item that differs, in that output.
  sluice::schedule schedule;              ///< The one that went wrong.

  explicit operator bool() const noexcept { return problem.empty(); }
};

namespace detail {

/// The index of the first value that differs among `count`, or `count`.
using comparison = std::size_t (*)(const std::byte* expected, const std::byte* found, std::size_t count,
                                   double tolerance);

check_result check_schedules(const any_pipeline& subject, std::span<const any_input> inputs,
                             std::span<const comparison> comparisons, const check_options& options);

template <class T>
std::size_t first_difference(const std::byte* expected, const std::byte* found, std::size_t count, double tolerance) {
  if constexpr (is_complex<T>) {
    return first_difference<real_t<T>>(expected, found, 2 * count, tolerance) / 2;
  } else {
    const auto* const a = reinterpret_cast<const T*>(expected);
    const auto* const b = reinterpret_cast<const T*>(found);
    double slack = 0;
    if constexpr (std::is_floating_point_v<T>) {
      for (std::size_t at = 0; at < count; ++at)
        slack = std::isfinite(a[at]) ? std::fmax(slack, tolerance * std::fabs(a[at])) : slack;
    }
    const auto agree = [&](std::size_t at) {
      if (std::memcmp(expected + at * sizeof(T), found + at * sizeof(T), sizeof(T)) == 0) return true;
      if constexpr (std::is_floating_point_v<T>) {
        return std::fabs(a[at] - b[at]) <= slack || (std::isnan(a[at]) && std::isnan(b[at]));
      } else if constexpr (requires { a[at] == b[at]; }) {
        return static_cast<bool>(a[at] == b[at]);
      } else {
        return false;
      }
    };
    std::size_t at = 0;
    while (at < count && agree(at)) ++at;
    return at;
  }
}

}  // namespace detail

/// Runs a pipeline over host arrays as one chunk, then under random chunk sizes, stream counts and modes, and compares.
/// A struct with padding needs an `operator==`.
template <class... In, class... Out>
check_result check(const pipeline<in<In...>, out<Out...>>& subject,
                   const typename pipeline<in<In...>, out<Out...>>::input_list& inputs,
                   const check_options& options = {}) {
  const std::array<detail::comparison, sizeof...(Out)> comparisons{detail::first_difference<detail::device_t<Out>>...};
  return detail::check_schedules(subject, inputs.all, comparisons, options);
}

}  // namespace sluice
