#pragma once

#include "sluice/kernels/portable.hpp"

namespace sluice::detail {

/// Divides by a number that is fixed beforehand, with a product and a shift. `Word` has 32 or 64 bits, dividends must
/// leave its top bit clear, and the divisor is from 1 to 2^31.
template <class Word>
class divider {
 public:
  divider() = default;
  explicit divider(std::size_t divisor) : divisor_(static_cast<std::uint32_t>(divisor)) {
    while ((std::size_t{1} << shift_) < divisor) ++shift_;
    factor_ = static_cast<Word>(((wide{1} << (bits - 1 + shift_)) + divisor - 1) / divisor);
  }

  [[nodiscard]] SLUICE_FN std::uint32_t divisor() const { return divisor_; }
  [[nodiscard]] SLUICE_FN Word quotient(Word dividend) const { return high_half(2 * dividend, factor_) >> shift_; }
  [[nodiscard]] SLUICE_FN std::uint32_t remainder(Word dividend) const {
    return static_cast<std::uint32_t>(dividend) - static_cast<std::uint32_t>(quotient(dividend)) * divisor_;
  }

 private:
  using wide = __uint128_t;
  static constexpr unsigned bits = 8 * sizeof(Word);

  SLUICE_FN static std::uint32_t high_half(std::uint32_t a, std::uint32_t b) {
    return static_cast<std::uint32_t>(std::uint64_t{a} * b >> 32U);
  }
  SLUICE_FN static std::uint64_t high_half(std::uint64_t a, std::uint64_t b) {
#ifdef __CUDA_ARCH__
    return __umul64hi(a, b);
#else
    return static_cast<std::uint64_t>(wide{a} * b >> 64U);
#endif
  }

  Word factor_ = Word{1} << (bits - 1);
  std::uint32_t divisor_ = 1;
  std::uint32_t shift_ = 0;
};

using divider32 = divider<std::uint32_t>;
using divider64 = divider<std::uint64_t>;

}  // namespace sluice::detail
