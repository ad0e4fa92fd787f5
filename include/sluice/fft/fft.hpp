#pragma once

// Discrete Fourier transforms of any length, with NumPy's signs and scaling, and the filters that are built on them.
// On a GPU, powers of two in single precision stay inside one kernel with the stages around them, and cuFFT has the
// rest. The CPU uses FFTW or sluice's own code. Any compiler may call them, but only nvcc fuses them.
//
// On the CPU the bits do not depend on the schedule; a GPU may round differently for another chunk size.
// FFTW's planner is not thread-safe. sluice's threads take turns at it, but an application that also makes FFTW plans
// on other threads must call `fftw_make_planner_thread_safe` and `fftwf_make_planner_thread_safe`.

#include <cstddef>

#include "sluice/flow/expression.hpp"
#include "sluice/flow/fir.hpp"

namespace sluice::detail {

wire add_convolution(const filter_definition& filter);

/// Weights frames of the input with the taps, and adds up each frame's pieces of `bins`.
template <class T>
signal<T> add_filter_bank(const signal<T>& x, const constants<real_t<T>>& taps, std::size_t bins);

/// `length` counts a row's samples.
wire add_transform(transform_kind kind, const wire& from, std::size_t length);

inline namespace SLUICE_COMPILER {

/// Stores an expression as a link that the transform after it can compute.
template <signal_like X>
auto linked_signal(const X& values) {
  if constexpr (requires { values.tree; }) {
    const auto input = fuse_input(values);
    return row_signal<typename X::value_type, rows_of_map<typename X::evaluator>>(
        with_link(lower_map(input, {}), {link_for(input)}));
  } else {
    return values;
  }
}

template <transform_kind Kind, signal_like X>
auto make_transform(const X& values, std::optional<std::size_t> real_length = {}) {
  using real = real_t<typename X::value_type>;
  using result = std::conditional_t<Kind == transform_kind::inverse_real, real, complex<real>>;
  static_assert(std::is_same_v<real, float> || std::is_same_v<real, double>,
                "sluice: a transform takes float or double values, real or complex; convert them with sluice::cast");
  static_assert(Kind == transform_kind::forward_real || is_complex<typename X::value_type>,
                "sluice: an inverse transform takes complex values");
  const auto stored = linked_signal(values);
  const std::size_t length = real_length.value_or(stored.shape().length);
  const wire made = add_transform(Kind, wire_of(stored), length);
  if constexpr (std::is_same_v<real, float>) {
    const auto input = fuse_rows(stored);
    using earlier = typename linked_rows<typename decltype(input)::evaluator>::type;
    using rows = transformed_rows<earlier, Kind>;
    constexpr bool has_earlier = !std::is_same_v<earlier, no_rows>;
    row_kernels fused{link_transform(
        input, Kind, length, find_earlier_rows(input, {has_earlier}, row_type_of<earlier>()), row_type_of<rows>())};
    if constexpr (has_earlier) fused.kernels = SLUICE_DETAIL_KERNELS(kernels_for_rows, store_rows_kernels<rows>);
    return row_signal<result, rows>(with_link(made, fused));
  } else {
    return signal<result>(made);
  }
}

}  // namespace SLUICE_COMPILER
}  // namespace sluice::detail

namespace sluice::fft {
inline namespace SLUICE_COMPILER {

// These take a signal or an expression in frames (see `frames`), and transform each channel of each frame. They give a
// signal of the same precision. Hold it in `auto` to go on fusing, or in a `signal` to stop.

/// `numpy.fft.fft`, or for real values `numpy.fft.rfft`: frames of N then give N / 2 + 1 bins.
template <sluice::detail::signal_like X>
auto forward(const X& frames) {
  using enum sluice::detail::transform_kind;
  constexpr auto kind = sluice::detail::is_complex<typename X::value_type> ? forward_complex : forward_real;
  return sluice::detail::make_transform<kind>(frames);
}

/// `numpy.fft.ifft`, which divides by N.
template <sluice::detail::signal_like X>
auto inverse(const X& bins) {
  return sluice::detail::make_transform<sluice::detail::transform_kind::inverse_complex>(bins);
}

/// `numpy.fft.irfft`: frames of `length`. Throws `usage_error` unless there are `length / 2 + 1` bins.
template <sluice::detail::signal_like X>
auto inverse_real(const X& bins, std::size_t length) {
  return sluice::detail::make_transform<sluice::detail::transform_kind::inverse_real>(bins, length);
}

/// The outputs of `fir`, by overlap-save on each device where that is cheaper. It then waits for a block of input, and
/// rounds in proportion to the loudest samples of that block.
template <sluice::detail::signal_like X, class Tap>
auto convolve(const X& values, const table<Tap>& taps, std::size_t decimation = 1) {
  namespace core = sluice::detail;
  return signal<core::filtered_t<typename X::value_type, Tap>>(
      core::add_convolution(core::define_filter("convolve", core::signal_for<X>(values), taps, 1, decimation)));
}

/// A polyphase filter bank, with one output for every `bins` items once there are as many as taps. Bin k of output m is
/// the sum over n of `taps[n] * x[m * bins + n] * exp(-2 pi i k n / bins)`. Real input gives bins 0 to `bins / 2`.
template <sluice::detail::signal_like X>
auto channelize(const X& values, const sluice::detail::constants<sluice::detail::real_t<typename X::value_type>>& taps,
                std::size_t bins) {
  namespace core = sluice::detail;
  using T = typename X::value_type;
  using rows = core::framed_rows<core::plain_leaf<T>>;
  const signal<T>& samples = values;
  core::wire bank = wire_of(core::add_filter_bank(samples, taps, bins));
  if (taps.size() % bins == 0) {
    bank = link_frames(bank, core::stage_input(wire_of(samples)), taps.size() / bins, core::row_type_of<rows>());
  }
  return fft::forward(core::row_signal<T, rows>(bank));
}

}  // namespace SLUICE_COMPILER
}  // namespace sluice::fft
