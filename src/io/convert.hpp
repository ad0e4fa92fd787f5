#pragma once

#include <cstdint>
#include <cstring>
#include <span>
#include <vector>

#include "sluice/io/sample_type.hpp"

namespace sluice::io::detail {

/// A sample type, and whether its integers stand for fractions of full scale.
struct meaning {
  sample_type type;
  bool scaled = false;

  [[nodiscard]] scaling scale() const { return scaled ? scaling_of(type) : scaling{}; }
};

/// Element `index` of bytes that need not be aligned.
template <class T>
T element(const std::byte* bytes, std::size_t index) {
  T value;
  std::memcpy(&value, bytes + index * sizeof(T), sizeof(T));
  return value;
}

/// Stores `bytes` as the components of `to`, rounding and clipping. Returns how many did not fit. With `exactly`, one
/// that is rounded does not fit either.
std::uint64_t encode(meaning from, std::span<const std::byte> bytes, meaning to, bool exactly,
                     std::vector<std::byte>& stored);

}  // namespace sluice::io::detail
