#pragma once

// Matrix products and covariance, through cuBLAS on a GPU and OpenBLAS elsewhere. Any compiler may call them.
// Those libraries choose the order of their sums by the sizes, so the last bits may differ for another chunk size.

#include "sluice/detail/sized_operand.hpp"
#include "sluice/kernels/reducers.hpp"

namespace sluice {
namespace detail {

/// For f32, f64, cf32 and cf64. Throws `usage_error` for dimensions that do not go together.
wire add_product(element_type type, const sized_operand& left, const sized_operand& right);
wire add_covariance(const wire& values);

}  // namespace detail

namespace linalg {

/// `numpy.matmul` for each item. One side is a signal, and the other a signal, a table or a `parameter<T[]>`. A table
/// or a parameter has the dimensions `constant_sizes` if there are any, or else its own, or else is a vector.
template <detail::stage_operand Left, detail::stage_operand Right>
signal<typename Left::value_type> matmul(const Left& left, const Right& right, const dims& constant_sizes = {}) {
  using T = typename Left::value_type;
  static_assert(std::is_floating_point_v<detail::real_t<T>> && std::is_same_v<T, typename Right::value_type>,
                "sluice: both sides of a product must be of one type: float or double, real or complex");
  return signal<T>(detail::add_product(detail::number_type_of<T>(), detail::sized(left, constant_sizes),
                                       detail::sized(right, constant_sizes)));
}

/// A summary: `numpy.cov(X, rowvar=False)` of all the items, which have one axis at most, in 64 bits.
template <detail::signal_like X>
signal<detail::floating_t<typename X::value_type>> covariance(const X& values) {
  static_assert(std::is_floating_point_v<detail::real_t<typename X::value_type>>,
                "sluice: a covariance takes float or double, real or complex; convert the values with sluice::cast");
  return signal<detail::floating_t<typename X::value_type>>(
      detail::add_covariance(wire_of(detail::signal_for<X>(values))));
}

}  // namespace linalg
}  // namespace sluice
