#pragma once

#include <cmath>

#include "plot/axis.hpp"
#include "sluice/plot/figure.hpp"

namespace sluice::plot::detail {

/// Power further than this below the peak is drawn as if it were there, so that a zero does not flatten the rest.
inline constexpr double max_range_decibels = 160;

/// −∞ for no power.
inline double decibels(double power) { return 10 * std::log10(std::fmax(power, 0)); }

/// How many bins a row has. Throws `usage_error` if they cannot be drawn.
std::size_t bin_count(const frequency_bins& bins, const options& settings);

/// Where a bin's centre lies on the axis; `bin` need not be whole.
real bin_frequency(const frequency_bins& bins, const options& settings, real bin);

/// From the first bin's centre to the last's, and `margin_bins` further each way.
axis frequency_axis(const frequency_bins& bins, const options& settings, real margin_bins);

/// Follows a stream of values through rows of (bins, channels).
struct row_cursor {
  std::size_t bins;
  std::size_t channels;
  std::size_t bin = 0;
  std::size_t channel = 0;

  /// Moves on by one value. True if that finishes a row.
  bool advance() {
    if (++channel < channels) return false;
    channel = 0;
    if (++bin < bins) return false;
    bin = 0;
    return true;
  }

  [[nodiscard]] bool inside_row() const { return bin > 0 || channel > 0; }
};

}  // namespace sluice::plot::detail
