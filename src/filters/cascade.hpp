#pragma once

#include "sluice/flow/iir.hpp"

namespace sluice::detail {

/// What follows from a recursive filter's coefficients.
class cascade {
 public:
  static constexpr std::size_t most_sections = 128;
  /// Longer than any chunk.
  static constexpr std::int64_t never_settles = std::int64_t{1} << 42U;

  /// Throws `usage_error`, with the name, unless the sections are finite and stable.
  cascade(const std::string& name, std::span<const biquad> given);

  /// Each with an `a0` of 1.
  [[nodiscard]] const std::vector<biquad>& sections() const { return sections_; }
  /// The magnitude of the slowest pole.
  [[nodiscard]] double radius() const { return radius_; }
  /// After so many items, what is left of the impulse response is below `tolerance` times the filter's highest gain.
  [[nodiscard]] std::int64_t settling_items(double tolerance) const;
  /// The state under an input of 1 that has always been.
  [[nodiscard]] std::vector<double> steady_state() const;
  /// The matrix that advances the sheared state by one item, to each power of two up to `items`.
  [[nodiscard]] std::vector<double> powers(std::int64_t items) const;

 private:
  /// The logarithm of the highest magnitude of the transfer function on a circle.
  [[nodiscard]] double log_gain(double circle) const;

  std::vector<biquad> sections_;
  std::vector<double> angles_;  // Where the gain may be highest.
  double radius_ = 0;
};

}  // namespace sluice::detail
