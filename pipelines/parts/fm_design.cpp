#include "parts/fm_design.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

namespace sluice::ready {
namespace {

using std::numbers::pi;

constexpr double stopband_db = 70;
constexpr double audio_pass_hz = 15e3;
constexpr double audio_stop_hz = 19e3;  // The stereo pilot.
constexpr std::size_t most_phases = 1024;
constexpr double most_taps = 1 << 22;

void require_positive(double value, const std::string& flag) {
  if (value > 0 && std::isfinite(value)) return;
  throw usage_error(fmt::format("{} is {:.12g}; give a positive number", flag, value));
}

/// A Kaiser-windowed sinc, by the formulas in Oppenheim and Schafer. The edges are fractions of the sample rate.
std::vector<double> lowpass(double pass, double stop, double gain, const std::string& narrowed_by) {
  const double reach = std::ceil((stopband_db - 7.95) / (2.285 * 2 * pi * (stop - pass)) / 2);
  if (!(2 * reach < most_taps)) {
    throw usage_error(
        fmt::format("{} is too low for the input's rate: its filter would need {:.12g} taps; decimate first, with fir",
                    narrowed_by, 2 * reach + 1));
  }
  const double beta = 0.1102 * (stopband_db - 8.7);
  std::vector<double> taps(2 * static_cast<std::size_t>(reach) + 1);
  for (std::size_t index = 0; index < taps.size(); ++index) {
    const double offset = static_cast<double>(index) - reach;
    const double angle = pi * (pass + stop) * offset;
    const double window = std::cyl_bessel_i(0.0, beta * std::sqrt(1 - offset * offset / (reach * reach)));
    taps[index] = window * (offset == 0 ? 1 : std::sin(angle) / angle);
  }
  const double scale = gain / std::accumulate(taps.begin(), taps.end(), 0.0);
  for (double& tap : taps) tap *= scale;
  return taps;
}

std::uint64_t phase_step(double shift_hz, double rate_hz) {
  if (!(std::abs(shift_hz) <= rate_hz / 2)) {
    throw usage_error(
        fmt::format("--shift is {:.12g} Hz, but the input reaches only {:.12g} Hz to each side of its centre", shift_hz,
                    rate_hz / 2));
  }
  const auto step = static_cast<std::uint64_t>(std::ldexp(std::abs(shift_hz) / rate_hz, 64));
  return shift_hz > 0 ? 0 - step : step;
}

/// Sets `up / down` to the nearest fraction that has few enough phases. Common rates come out exactly.
void choose_ratio(fm_design& design, double from_hz, double to_hz) {
  double least_error = INFINITY;
  for (std::size_t up = 1; up <= most_phases; ++up) {
    const double down = std::max(1.0, std::round(static_cast<double>(up) * from_hz / to_hz));
    const double error = std::abs(static_cast<double>(up) * from_hz / (down * to_hz) - 1);
    if (error + 1e-12 >= least_error) continue;
    least_error = error;
    design.up = up;
    design.down = static_cast<std::size_t>(std::min(down, most_taps));
  }
  if (to_hz > from_hz * most_phases) {
    throw usage_error(fmt::format("--audio-rate is {:.12g} Hz; give at most {:.12g}", to_hz, from_hz * most_phases));
  }
}

}  // namespace

fm_design design_fm(std::optional<double> rate_hz, const fm_options& options) {
  fm_design design;
  if (options.discriminator && options.shift_hz == 0) return design;
  if (!rate_hz) throw usage_error("fm needs the input's sample rate; give --rate");
  require_positive(*rate_hz, "--rate");
  design.phase_step = phase_step(options.shift_hz, *rate_hz);
  if (options.discriminator) return design;

  require_positive(options.bandwidth_hz, "--bandwidth");
  require_positive(options.deviation_hz, "--deviation");
  require_positive(options.audio_rate_hz, "--audio-rate");
  if (options.deemphasis_seconds != 0) require_positive(options.deemphasis_seconds, "--deemphasis");

  // The channel filter is half way down a little outside the band, and closed before a neighbour's main lobe.
  const double pass_hz = 0.45 * options.bandwidth_hz;
  const double stop_hz = 0.6 * options.bandwidth_hz;
  design.channel_taps =
      stop_hz < *rate_hz / 2 ? lowpass(pass_hz / *rate_hz, stop_hz / *rate_hz, 1, "--bandwidth") : std::vector{1.0};
  design.decimation =
      static_cast<std::size_t>(std::max(1.0, *rate_hz / std::max(2 * stop_hz, 3 * options.deviation_hz)));
  const double channel_hz = *rate_hz / static_cast<double>(design.decimation);

  if (options.deemphasis_seconds != 0) design.feedback = std::exp(-1 / (channel_hz * options.deemphasis_seconds));

  choose_ratio(design, channel_hz, options.audio_rate_hz);
  const auto up = static_cast<double>(design.up);
  const double lower_hz = std::min(channel_hz, options.audio_rate_hz);
  design.audio_taps = lowpass(std::min(audio_pass_hz, 0.45 * lower_hz) / (up * channel_hz),
                              std::min(audio_stop_hz, 0.5 * lower_hz) / (up * channel_hz),
                              up * channel_hz / (2 * pi * options.deviation_hz), "--audio-rate");
  return design;
}

}  // namespace sluice::ready
