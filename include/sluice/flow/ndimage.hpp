#pragma once

// The image filters of `scipy.ndimage`, within each item. Those that are separable run as one stencil for each axis.

#include "sluice/flow/quantile.hpp"
#include "sluice/flow/stencil.hpp"
#include "sluice/kernels/image_filters.hpp"

namespace sluice {

/// What an image filter sees beyond an item's edges.
struct border {
  edge rule = edge::reflect;
  double value = 0;  ///< It takes the place of the zeros of `edge::zero`.
};

namespace detail {

enum class image_operation : std::uint8_t {
  correlate,
  gaussian,  ///< A correlation whose weights are symmetric or antisymmetric.
  mean,
  minimum,
  maximum,
  median,
};

/// One stencil over the last axes of an item.
struct image_pass {
  image_operation operation;
  dims sizes;
  std::vector<double> weights;  ///< Those that are zero are outside the footprint. Without any, all are 1.
  border beyond;
  std::vector<int> origin;                  ///< SciPy's, for each of `sizes`. Without any, all are 0.
  std::optional<std::int64_t> whole_value;  ///< For i64: the border's value, which a double may not hold.
};

/// The values are f32 or f64, or i64 for those that only compare. Throws `usage_error` if the pass does not fit.
wire add_image_pass(const stage_input& input, const image_pass& pass, const gpu_code& kernels);
/// The `tap_place` of each of its taps, or nothing if they do not lie in one plane.
std::vector<int> tap_places(const image_pass& pass, const dims& item);
/// One pass for each axis along which a box of `sizes` reaches, and at least one.
std::vector<image_pass> box_passes(image_operation operation, const dims& sizes, const border& beyond);
std::vector<image_pass> gaussian_passes(std::span<const double> sigmas, const border& beyond);

inline namespace SLUICE_COMPILER {

template <class Stencil, class X>
auto run_passes(const X& values, std::span<const image_pass> passes) {
  using T = typename X::value_type;
  const auto run = [](const auto& input, const image_pass& pass) {
    using evaluator [[maybe_unused]] = typename std::remove_cvref_t<decltype(input)>::evaluator;
    return signal<T>(add_image_pass(input, pass, SLUICE_DETAIL_KERNELS(1, stencil_kernels<evaluator, Stencil, T>)));
  };
  signal<T> result = run(fuse_input(values), passes.front());
  for (const image_pass& pass : passes.subspan(1)) result = run(fuse_input(result), pass);
  return result;
}

template <class X>
auto weigh_neighbours(const X& values, const std::vector<image_pass>& passes) {
  return run_passes<weighted_sum<floating_for<typename X::value_type>>>(as_floating(values), passes);
}

template <class T>
using compared_as = std::conditional_t<std::is_integral_v<T> && sizeof(T) == 8, std::int64_t, floating_for<T>>;

template <class Stencil, class X>
auto compare_neighbours(const X& values, const std::vector<image_pass>& passes) {
  using T = typename X::value_type;
  static_assert(!std::is_unsigned_v<T> || sizeof(T) < 8, "sluice: cast 64-bit unsigned values to a signed type first");
  return numbers_as<T>(run_passes<Stencil>(numbers_as<compared_as<T>>(values), passes));
}

}  // namespace SLUICE_COMPILER
}  // namespace detail

inline namespace SLUICE_COMPILER {

// Sizes and sigmas are those along the last axes of an item.

template <detail::signal_like X>
auto gaussian_filter(const X& values, const std::vector<double>& sigmas, const border& beyond = {}) {
  return detail::weigh_neighbours(values, detail::gaussian_passes(sigmas, beyond));
}

template <detail::signal_like X>
auto uniform_filter(const X& values, const dims& sizes, const border& beyond = {}) {
  return detail::weigh_neighbours(values, detail::box_passes(detail::image_operation::mean, sizes, beyond));
}

/// `weights` has a value for each place of `sizes`, in C order.
template <detail::signal_like X>
auto correlate(const X& values, const dims& sizes, const std::vector<double>& weights, const border& beyond = {}) {
  return detail::weigh_neighbours(values, {{detail::image_operation::correlate, sizes, weights, beyond}});
}

template <detail::signal_like X>
auto minimum_filter(const X& values, const dims& sizes, const border& beyond = {}) {
  return detail::compare_neighbours<detail::extreme_neighbour<detail::compared_as<typename X::value_type>, false>>(
      values, detail::box_passes(detail::image_operation::minimum, sizes, beyond));
}

template <detail::signal_like X>
auto maximum_filter(const X& values, const dims& sizes, const border& beyond = {}) {
  return detail::compare_neighbours<detail::extreme_neighbour<detail::compared_as<typename X::value_type>, true>>(
      values, detail::box_passes(detail::image_operation::maximum, sizes, beyond));
}

template <detail::signal_like X>
auto median_filter(const X& values, const dims& sizes, const border& beyond = {}) {
  return detail::compare_neighbours<detail::middle_neighbour<detail::compared_as<typename X::value_type>>>(
      values, {{detail::image_operation::median, sizes, {}, beyond}});
}

}  // namespace SLUICE_COMPILER
}  // namespace sluice
