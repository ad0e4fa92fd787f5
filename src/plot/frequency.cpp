#include "plot/frequency.hpp"

#include <fmt/core.h>

#include "sluice/error.hpp"

namespace sluice::plot::detail {

std::size_t bin_count(const frequency_bins& bins, const options& settings) {
  if (bins.fft_size == 0 || bins.fft_size > std::size_t{1} << 32) {
    throw usage_error(fmt::format("a plot's FFT size is 1 to 2^32, not {}", bins.fft_size));
  }
  if (settings.rate_hz && !(std::abs(bins.centre_hz) / *settings.rate_hz < 1e13)) {
    throw usage_error(fmt::format("a plot's centre frequency must be finite and under 1e13 times the rate, not {:f}",
                                  bins.centre_hz));
  }
  return bins.two_sided ? bins.fft_size : bins.fft_size / 2 + 1;
}

real bin_frequency(const frequency_bins& bins, const options& settings, real bin) {
  const std::size_t zero_bin = bins.two_sided ? bins.fft_size / 2 : 0;
  const real cycles_per_sample = (bin - zero_bin) / bins.fft_size;
  return settings.rate_hz ? bins.centre_hz + cycles_per_sample * *settings.rate_hz : cycles_per_sample;
}

axis frequency_axis(const frequency_bins& bins, const options& settings, real margin_bins) {
  const std::size_t last = bin_count(bins, settings) - 1;
  if (last == 0) margin_bins = 0.5;
  return {"Frequency", settings.rate_hz ? unit::hertz : unit::cycles_per_sample,
          bin_frequency(bins, settings, -margin_bins), bin_frequency(bins, settings, last + margin_bins)};
}

}  // namespace sluice::plot::detail
