#pragma once

// The C++ type of each `element_type`'s components, and what a stored one is as a number of another type.

#include <cstdint>
#include <cstring>
#include <type_traits>

#include "sluice/device/call.hpp"
#include "sluice/support/element_type.hpp"

namespace sluice::detail {

/// NumPy's bool, whose sum is its `or`.
struct boolean {
  std::uint8_t byte;

  SLUICE_FN explicit operator float() const { return byte != 0 ? 1 : 0; }
  SLUICE_FN boolean operator+(boolean other) const { return {(byte | other.byte) != 0}; }
};

/// An IEEE 754 binary16 number. Arithmetic goes through float, as in NumPy.
class half {
 public:
  half() = default;
  /// Rounds to the nearest, and to even on a tie.
  SLUICE_FN explicit half(float value) {
    const auto bits = recast<std::uint32_t>(value);
    const std::uint32_t magnitude = bits & 0x7FFF'FFFFU;
    std::uint32_t rounded = 0;
    if (magnitude >= recast<std::uint32_t>(0x1p16F)) {
      rounded = magnitude > float_infinity ? infinity | quiet : infinity;
    } else if (magnitude < recast<std::uint32_t>(0x1p-14F)) {  // Floats from 0.5 up are spaced as subnormal halves are.
      rounded = recast<std::uint32_t>(recast<float>(magnitude) + 0.5F) - recast<std::uint32_t>(0.5F);
    } else {
      const std::uint32_t odd = magnitude >> spare_bits & 1U;
      rounded = (magnitude - (extra_bias << 23U) + (1U << (spare_bits - 1)) - 1 + odd) >> spare_bits;
    }
    bits_ = static_cast<std::uint16_t>((bits >> 16U & sign) | rounded);
  }

  SLUICE_FN explicit operator float() const {
    const std::uint32_t widened = (bits_ & sign) << 16U | (bits_ & ~sign) << spare_bits;
    return (bits_ & infinity) == infinity ? recast<float>(widened | float_infinity) : recast<float>(widened) * 0x1p112F;
  }

  SLUICE_FN half operator+(half other) const { return half(static_cast<float>(*this) + static_cast<float>(other)); }

 private:
  static constexpr std::uint32_t sign = 0x8000;
  static constexpr std::uint32_t infinity = 0x7C00;
  static constexpr std::uint32_t quiet = 0x0200;
  static constexpr std::uint32_t float_infinity = 0x7F80'0000;
  static constexpr std::uint32_t spare_bits = 13;   // Of a float's fraction.
  static constexpr std::uint32_t extra_bias = 112;  // Of a float's exponent.

  template <class To, class From>
  SLUICE_FN static To recast(From value) {
    To same_bits;
    std::memcpy(&same_bits, &value, sizeof value);
    return same_bits;
  }

  std::uint16_t bits_;
};

/// Calls `visit` with a `std::type_identity` of the type's component.
#ifdef __NVCC__
#pragma nv_exec_check_disable
#endif
template <class Visit>
SLUICE_FN auto with_component(element_type type, const Visit& visit) {
  switch (type) {
    case element_type::boolean: return visit(std::type_identity<boolean>());
    case element_type::cu8:
    case element_type::u8: return visit(std::type_identity<std::uint8_t>());
    case element_type::ci8:
    case element_type::i8: return visit(std::type_identity<std::int8_t>());
    case element_type::cu16:
    case element_type::u16: return visit(std::type_identity<std::uint16_t>());
    case element_type::ci16:
    case element_type::i16: return visit(std::type_identity<std::int16_t>());
    case element_type::cu32:
    case element_type::u32: return visit(std::type_identity<std::uint32_t>());
    case element_type::ci32:
    case element_type::i32: return visit(std::type_identity<std::int32_t>());
    case element_type::u64: return visit(std::type_identity<std::uint64_t>());
    case element_type::i64: return visit(std::type_identity<std::int64_t>());
    case element_type::f16: return visit(std::type_identity<half>());
    case element_type::cf32:
    case element_type::f32: return visit(std::type_identity<float>());
    default: return visit(std::type_identity<double>());
  }
}

/// The scaling applies to a floating-point `To` alone.
template <class To, class From>
SLUICE_FN To decoded(From x, [[maybe_unused]] scaling scale) {
  if constexpr (std::is_same_v<From, boolean> || std::is_same_v<From, half>) {
    return decoded<To>(static_cast<float>(x), scale);
  } else if constexpr (std::is_same_v<To, boolean>) {
    return {x != 0};
  } else if constexpr (std::is_same_v<To, half>) {
    return half(decoded<float>(x, scale));
  } else if constexpr (std::is_floating_point_v<To>) {
    using exact = std::conditional_t<(sizeof(From) > (std::is_integral_v<From> ? 2 : 4)), double, To>;
    return static_cast<To>(static_cast<exact>(x) - static_cast<exact>(scale.zero)) / static_cast<To>(scale.full_scale);
  } else {
    return static_cast<To>(x);
  }
}

}  // namespace sluice::detail
