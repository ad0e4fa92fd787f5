#pragma once

#include <cmath>
#include <cstdint>
#include <initializer_list>

namespace soak {

/// SplitMix64, which gives the same numbers for a seed with every standard library.
class dice {
 public:
  explicit dice(std::uint64_t seed, std::uint64_t stream = 0) : state_(seed) { state_ = any() ^ stream; }

  std::uint64_t any() {
    std::uint64_t bits = state_ += 0x9E3779B97F4A7C15;
    bits = (bits ^ bits >> 30U) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ bits >> 27U) * 0x94D049BB133111EB;
    return bits ^ bits >> 31U;
  }
  /// Both ends are included.
  std::uint64_t between(std::uint64_t least, std::uint64_t most) { return least + any() % (most - least + 1); }
  /// The same, with each order of magnitude equally likely.
  std::uint64_t scale(std::uint64_t least, std::uint64_t most) {
    const auto low = static_cast<double>(least + 1);
    const double share = static_cast<double>(any() >> 32U) * 0x1p-32;
    return static_cast<std::uint64_t>(low * std::pow(static_cast<double>(most + 2) / low, share)) - 1;
  }
  bool one_in(std::uint64_t count) { return any() % count == 0; }
  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[any() % choices.size()];
  }

 private:
  std::uint64_t state_;
};

}  // namespace soak
