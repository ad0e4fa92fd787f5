#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>

#include "sluice/flow/complex.hpp"

namespace sluice::ready {

/// Shifts a signal's frequency.
/// The phase is a 64-bit fraction of a turn. It wraps exactly, so it does not drift however long the stream is.
struct oscillator {
  std::uint64_t phase_step;

  template <class Real>
  SLUICE_FN complex<Real> operator()(complex<Real> z, std::uint64_t position) const {
    constexpr auto radians_per_unit = static_cast<Real>(std::numbers::pi * 0x1p-63);
    const Real phase = static_cast<Real>(static_cast<std::int64_t>(position * phase_step)) * radians_per_unit;
    return z * complex<Real>(std::cos(phase), std::sin(phase));
  }
};

}  // namespace sluice::ready
