#pragma once

#include <array>
#include <cstdint>

#include "sluice/runtime/report.hpp"

namespace sluice::detail {

/// Counts durations in bounded memory, in buckets that are at most 9% wide.
class latency_histogram {
 public:
  void add(double seconds) noexcept;
  void add(const latency_histogram& other) noexcept;
  [[nodiscard]] latency summary() const noexcept;

 private:
  static constexpr int steps_per_octave = 12;
  static constexpr int octaves = 36;  // From 0.1 microseconds to two hours.
  static constexpr double shortest_seconds = 1e-7;

  std::array<std::uint64_t, std::size_t{steps_per_octave} * octaves> counts_{};
  std::size_t first_ = counts_.size();  // Of the buckets that have counts.
  std::size_t last_ = 0;
  std::uint64_t total_ = 0;
  double worst_ = 0;
};

}  // namespace sluice::detail
