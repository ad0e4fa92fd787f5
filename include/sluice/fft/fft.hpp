#pragma once

// Discrete Fourier transforms of any length, with NumPy's signs and scaling: cuFFT on a GPU, FFTW elsewhere.
//
// They take a signal in frames (see `frames`) and transform each channel of each frame. Any compiler may call them.
// On the CPU the bits do not depend on the schedule; cuFFT may round differently for another chunk size.
// FFTW's planner is not thread-safe. Runs take turns at it, but an application that also makes FFTW plans on other
// threads must call `fftw_make_planner_thread_safe` and `fftwf_make_planner_thread_safe`.

#include <cstddef>

#include "sluice/flow/signal.hpp"

namespace sluice::fft {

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

}  // namespace sluice::fft
