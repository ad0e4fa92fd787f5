#pragma once

// Tells growth and decay from noise. The first quarter of the samples is warm-up, and the rest is judged in thirds.

#include <cmath>
#include <cstddef>
#include <span>
#include <string>

namespace soak {

inline constexpr std::size_t fewest_samples = 12;

/// Whether the floor rose by more than `allowance` from the first third to the second, and again to the last.
/// Peaks do not move a floor, and a cache that fills once moves it once.
bool grows(std::span<const double> samples, double allowance);

/// The best that was seen in a while. Other work on the machine spoils the worst and the mean, but seldom the best.
struct speeds {
  double chain_bytes_per_second = 0;
  double latency_seconds = HUGE_VAL;
  double control_bytes_per_second = 0;  ///< Of checking results, in which sluice has no part.

  void keep_best(const speeds& other);
};

/// What got much worse from the first third to the last, and by more than the control did. Empty if nothing did.
std::string decay_in(std::span<const speeds> samples);

}  // namespace soak
