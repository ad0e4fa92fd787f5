#pragma once

#include <vector>

#include "sluice/fft/fft.hpp"
#include "sluice/flow/pipeline.hpp"

/// The one step that the examples' plain loops leave to a library: the transforms of rows, on one core.
template <class T>
class cpu_fft {
 public:
  using bin = sluice::complex<float>;

  explicit cpu_fft(std::size_t length) : cpu_fft(sluice::input<T>("rows", sluice::dims{length})) {}

  void operator()(const std::vector<T>& rows, std::vector<bin>& spectra) const {
    transform_.run({rows}, {spectra}, {.device = sluice::device::cpu(), .chunk = sluice::whole, .threads = 1});
  }

 private:
  explicit cpu_fft(const sluice::signal<T>& rows)
      : transform_(sluice::inputs(rows), sluice::outputs(sluice::fft::forward(rows))) {}

  sluice::pipeline<sluice::in<T>, sluice::out<bin>> transform_;
};
