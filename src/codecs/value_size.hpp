#pragma once

#include <cstdint>
#include <type_traits>

namespace sluice::stores::detail {

constexpr bool is_value_size(std::uint64_t bytes) { return bytes != 0 && bytes <= 16 && (bytes & (bytes - 1)) == 0; }

/// Calls `visit` with one of those sizes as a constant.
template <class Visit>
void with_value_size(std::uint32_t bytes, Visit visit) {
  switch (bytes) {
    case 1: return visit(std::integral_constant<std::uint32_t, 1>());
    case 2: return visit(std::integral_constant<std::uint32_t, 2>());
    case 4: return visit(std::integral_constant<std::uint32_t, 4>());
    case 8: return visit(std::integral_constant<std::uint32_t, 8>());
    default: return visit(std::integral_constant<std::uint32_t, 16>());
  }
}

}  // namespace sluice::stores::detail
