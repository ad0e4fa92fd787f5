#include "runtime/control/latency_histogram.hpp"

#include <algorithm>
#include <cmath>

namespace sluice::detail {

void latency_histogram::add(double seconds) noexcept {
  int octave = 0;
  const double fraction = std::frexp(std::max(seconds / shortest_seconds, 1.0), &octave);  // From 0.5 to 1.
  const int bucket = (octave - 1) * steps_per_octave + static_cast<int>((2 * fraction - 1) * steps_per_octave);
  ++counts_[std::min<std::size_t>(bucket, counts_.size() - 1)];
  ++total_;
  worst_ = std::max(worst_, seconds);
}

void latency_histogram::add(const latency_histogram& other) noexcept {
  if (other.total_ == 0) return;
  for (std::size_t bucket = 0; bucket < counts_.size(); ++bucket) counts_[bucket] += other.counts_[bucket];
  total_ += other.total_;
  worst_ = std::max(worst_, other.worst_);
}

latency latency_histogram::summary() const noexcept {
  if (total_ == 0) return {};
  const auto percentile = [&](double share) {
    const auto rank = static_cast<std::uint64_t>(std::ceil(share * static_cast<double>(total_)));
    int bucket = 0;
    for (std::uint64_t seen = counts_[0]; seen < rank; seen += counts_[bucket]) ++bucket;
    const double middle = 1 + (bucket % steps_per_octave + 0.5) / steps_per_octave;
    return std::min(worst_, std::ldexp(shortest_seconds * middle, bucket / steps_per_octave));
  };
  return {percentile(0.5), percentile(0.99), worst_};
}

}  // namespace sluice::detail
