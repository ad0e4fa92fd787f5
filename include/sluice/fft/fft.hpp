#pragma once

// Discrete Fourier transforms of any length, with NumPy's signs and scaling, and the filters that are built on them.
// They use cuFFT on a GPU, and FFTW or sluice's own code elsewhere. Any compiler may call them.
//
// On the CPU the bits do not depend on the schedule; cuFFT may round differently for another chunk size.
// FFTW's planner is not thread-safe. sluice's threads take turns at it, but an application that also makes FFTW plans
// on other threads must call `fftw_make_planner_thread_safe` and `fftwf_make_planner_thread_safe`.

#include <cstddef>

#include "sluice/flow/fir.hpp"

namespace sluice::detail {

wire add_convolution(const filter_definition& filter);

/// Weights frames of the input with the taps, and adds up each frame's pieces of `bins`.
template <class T>
signal<T> add_filter_bank(const signal<T>& x, const constants<real_t<T>>& taps, std::size_t bins);

template <class X>
concept unlowered = requires { typename X::evaluator; };

}  // namespace sluice::detail

namespace sluice::fft {

// These take a signal in frames (see `frames`), and transform each channel of each frame.

/// `numpy.fft.rfft`: frames of N give N / 2 + 1 bins.
signal<complex<float>> forward(const signal<float>& frames);
signal<complex<double>> forward(const signal<double>& frames);

/// `numpy.fft.fft`.
signal<complex<float>> forward(const signal<complex<float>>& frames);
signal<complex<double>> forward(const signal<complex<double>>& frames);

/// `numpy.fft.ifft`, which divides by N.
signal<complex<float>> inverse(const signal<complex<float>>& bins);
signal<complex<double>> inverse(const signal<complex<double>>& bins);

/// `numpy.fft.irfft`: frames of `length`. Throws `usage_error` unless there are `length / 2 + 1` bins.
signal<float> inverse_real(const signal<complex<float>>& bins, std::size_t length);
signal<double> inverse_real(const signal<complex<double>>& bins, std::size_t length);

// The same for expressions.

template <sluice::detail::unlowered X>
auto forward(const X& frames) {
  return fft::forward(sluice::detail::signal_for<X>(frames));
}
template <sluice::detail::unlowered X>
auto inverse(const X& bins) {
  return fft::inverse(sluice::detail::signal_for<X>(bins));
}
template <sluice::detail::unlowered X>
auto inverse_real(const X& bins, std::size_t length) {
  return fft::inverse_real(sluice::detail::signal_for<X>(bins), length);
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
  return fft::forward(sluice::detail::add_filter_bank(sluice::detail::signal_for<X>(values), taps, bins));
}

}  // namespace sluice::fft
