#pragma once

#include "sluice/kernels/divider.hpp"

namespace sluice::detail {

/// Finds a value's counter. The counters of each channel lie together.
class binning {
 public:
  /// The edges are rounded to floating-point numbers of so many `digits`, if those can tell the bins apart. Throws
  /// `usage_error` for bins or a range that cannot work.
  binning(std::size_t channels, std::size_t length, std::size_t bins, double low, double high, int digits);

  [[nodiscard]] SLUICE_FN std::uint32_t counters() const { return counters_; }
  [[nodiscard]] SLUICE_FN bool has_channels() const { return counters_ != static_cast<std::uint32_t>(bins_); }
  [[nodiscard]] SLUICE_FN std::uint32_t first_counter(std::size_t index) const {
    return length_.quotient(width_.remainder(index)) * bins_;
  }

  /// Negative for none. Edges are as NumPy's `linspace` rounds them. On the CPU it has no branches, so loops over it
  /// vectorise.
  [[nodiscard]] SLUICE_FN std::int32_t bin_of(double given) const {
    const double above_low = given > first_edge_ ? given : first_edge_;
    const double value = above_low < last_edge_ ? above_low : last_edge_;
    const double place = (value - low_) * scale_;
    const std::int32_t guess = least_of(static_cast<std::int32_t>(place), bins_ - 1);
    const double number = guess;
#ifdef __CUDA_ARCH__
    if (fabs(place - number - 0.5) < clear_of_edges_) return guess;
#endif
    const double down = value < rounded(rounded_product(number, step_) + low_) ? 1 : 0;
    const double up = value >= rounded(rounded_product(number + 1, step_) + low_) ? 1 : 0;
    const double outside = value == given ? 0 : -0x1p30;
    return least_of(static_cast<std::int32_t>(number + up - down + outside), bins_ - 1);
  }

#ifdef __CUDACC__
  /// The same with no doubles, or -1 if the value is outside or so near an edge that floats cannot tell.
  [[nodiscard]] __device__ std::int32_t sure_bin_of(float value) const {
    constexpr float whole = 0x1.8p23F;  // A sum with it is a whole number, which lies in its lowest bits.
    const float from_middle = __fmaf_rn(value - float_low_, float_scale_, -0.5F);
    const float rounded = __fadd_rn(from_middle, whole);
    const auto guess = static_cast<std::uint32_t>(__float_as_int(rounded)) - __float_as_int(whole);
    const bool is_sure = fabsf(from_middle - (rounded - whole)) < float_clear_of_edges_;
    return is_sure && guess < static_cast<std::uint32_t>(bins_) ? static_cast<std::int32_t>(guess) : -1;
  }
#endif

 private:
  /// To the nearest number of fewer digits, and to an even one on a tie, by Veltkamp's splitting.
  [[nodiscard]] SLUICE_FN double rounded(double edge) const {
    const double shifted = rounded_product(edge, splitter_);
    return shifted - (shifted - edge);
  }

  double splitter_ = 1;        // Otherwise 1 more than 2 to the power of the digits that go.
  double clear_of_edges_ = 0;  // So far from a bin's middle, in bins, no rounding can matter.
  float float_clear_of_edges_ = 0;
  float float_low_ = 0;
  float float_scale_ = 0;
  double low_;
  double first_edge_;
  double last_edge_;
  double step_;
  double scale_;
  std::int32_t bins_;
  std::uint32_t counters_;
  divider64 width_;
  divider32 length_;
};

}  // namespace sluice::detail
