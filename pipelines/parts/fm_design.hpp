#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "ready.hpp"

namespace sluice::ready {

/// The numbers of an FM receiver.
struct fm_design {
  std::uint64_t phase_step = 0;  ///< The oscillator's, for each sample, in 2^-64 of a turn.
  std::vector<double> channel_taps;
  std::size_t decimation = 1;
  double feedback = 0;             ///< Of the de-emphasis.
  std::vector<double> audio_taps;  ///< They also turn radians a sample into fractions of the deviation.
  std::size_t up = 1;
  std::size_t down = 1;
};

/// With `options.discriminator` it has the oscillator alone. Throws `usage_error` for options that cannot work.
fm_design design_fm(std::optional<double> rate_hz, const fm_options& options);

}  // namespace sluice::ready
