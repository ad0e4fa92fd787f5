#include "runtime/control/latency_histogram.hpp"

#include <algorithm>
#include <cmath>

namespace sluice::detail {

void latency_histogram::add(double seconds) noexcept {
  int octave = 0;
  const double fraction = std::frexp(std::max(seconds / shortest_seconds, 1.0), &octave);  // From 0.5 to 1.
  const int bucket = (octave - 1) * steps_per_octave + static_cast<int>((2 * fraction - 1) * steps_per_octave);
  const auto at = std::min<std::size_t>(bucket, counts_.size() - 1);
  ++counts_[at];
  first_ = std::min(first_, at);
  last_ = std::max(last_, at);
  ++total_;
  worst_ = std::max(worst_, seconds);
}

void latency_histogram::add(const latency_histogram& other) noexcept {
  for (std::size_t bucket = other.first_; bucket <= other.last_; ++bucket) counts_[bucket] += other.counts_[bucket];
  first_ = std::min(first_, other.first_);
  last_ = std::max(last_, other.last_);
  total_ += other.total_;
  worst_ = std::max(worst_, other.worst_);
}

latency latency_histogram::summary() const noexcept {
  if (total_ == 0) return {};
  const auto percentile = [&](double share) {
    const auto rank = static_cast<std::uint64_t>(std::ceil(share * static_cast<double>(total_)));
    auto bucket = static_cast<int>(first_);
    for (std::uint64_t seen = counts_[first_]; seen < rank; seen += counts_[bucket]) ++bucket;
    const double middle = 1 + (bucket % steps_per_octave + 0.5) / steps_per_octave;
    return std::min(worst_, std::ldexp(shortest_seconds * middle, bucket / steps_per_octave));
  };
  return {percentile(0.5), percentile(0.99), worst_};
}

}  // namespace sluice::detail
