#pragma once

#include <bit>
#include <cstddef>
#include <string>
#include <string_view>

namespace sluice::io::detail {

static_assert(std::endian::native == std::endian::little, "samples are written as they lie in memory");

/// The unsigned integer at byte `at`. Bytes beyond the end count as zeros, so a short header cannot be overrun.
template <class Unsigned>
Unsigned load(std::string_view bytes, std::size_t at, std::endian order = std::endian::little) {
  Unsigned value = 0;
  for (std::size_t i = 0; i < sizeof(Unsigned) && at + i < bytes.size(); ++i) {
    const std::size_t place = order == std::endian::little ? i : sizeof(Unsigned) - 1 - i;
    value |= static_cast<Unsigned>(static_cast<unsigned char>(bytes[at + i])) << 8 * place;
  }
  return value;
}

/// The little-endian bytes of `value`.
template <class Unsigned>
std::string bytes_of(Unsigned value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

}  // namespace sluice::io::detail
