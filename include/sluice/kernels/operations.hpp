#pragma once

// The operations of a map on real numbers, with NumPy's results. The CPU's interpreter and the functors that are
// written for NVRTC call them. Neither contracts a product and a sum. A boolean is a u8 of 0 or 1.

#include "sluice/kernels/portable.hpp"

namespace sluice::detail::operations {

using u8 = std::uint8_t;
using i8 = std::int8_t;
using u16 = std::uint16_t;
using i16 = std::int16_t;
using u32 = std::uint32_t;
using i32 = std::int32_t;
using u64 = std::uint64_t;
using i64 = std::int64_t;
using f32 = float;
using f64 = double;

template <class T>
constexpr bool is_floating = std::is_floating_point_v<T>;
template <class T>
constexpr bool is_signed = std::is_signed_v<T>;

/// The same value in a type whose arithmetic wraps.
template <class T>
auto wrapping(T a) {
  if constexpr (is_floating<T>) {
    return a;
  } else if constexpr (sizeof(T) == 8) {
    return static_cast<u64>(a);
  } else {
    return static_cast<u32>(a);  // NOLINT(bugprone-signed-char-misuse)
  }
}

// clang-format off
template <class T> T add(T a, T b) { return static_cast<T>(wrapping(a) + wrapping(b)); }
template <class T> T subtract(T a, T b) { return static_cast<T>(wrapping(a) - wrapping(b)); }
template <class T> T multiply(T a, T b) { return static_cast<T>(wrapping(a) * wrapping(b)); }
template <class T> T negative(T a) { return static_cast<T>(-wrapping(a)); }
template <class T> T divide(T a, T b) { return a / b; }
template <class T> T bitwise_and(T a, T b) { return a & b; }
template <class T> T bitwise_or(T a, T b) { return a | b; }
template <class T> T bitwise_xor(T a, T b) { return a ^ b; }
template <class T> u8 less(T a, T b) { return a < b; }
template <class T> u8 less_equal(T a, T b) { return a <= b; }
template <class T> u8 equal(T a, T b) { return a == b; }
template <class T> u8 not_equal(T a, T b) { return a != b; }
template <class T> T minimum(T a, T b) { return less(a, b) | not_equal(a, a) ? a : b; }
template <class T> T maximum(T a, T b) { return less(b, a) | not_equal(a, a) ? a : b; }
template <class T> T where(T a, T b, u8 takes_a) { return takes_a != 0 ? a : b; }
// clang-format on

template <class T>
T left_shift(T a, T count) {
  return wrapping(count) < 8 * sizeof(T) ? static_cast<T>(wrapping(a) << count) : T(0);
}

template <class T>
T right_shift(T a, T count) {
  return static_cast<T>(wrapping(count) < 8 * sizeof(T) ? a >> count : -less(a, T(0)));
}

/// For a divisor that is neither 0 nor -1. A CPU has vector code only for dividing floats, which is exact for these.
template <class T>
T truncated_quotient(T a, T b) {
#ifndef __CUDA_ARCH__
  if constexpr (sizeof(T) <= 2) return static_cast<T>(static_cast<i32>(static_cast<f32>(a) / static_cast<f32>(b)));
  if constexpr (sizeof(T) == 4) return static_cast<T>(static_cast<f64>(a) / static_cast<f64>(b));
#endif
  return static_cast<T>(a / b);
}

/// 1 in place of a divisor that would trap.
template <class T>
T safe_divisor(T b) {
  return equal(b, T(0)) | (is_signed<T> && equal(b, T(-1))) ? T(1) : b;
}

/// The remainder with the dividend's sign.
template <class T>
T truncated_remainder(T a, T b) {
  if constexpr (is_floating<T>) {
    return fmod(a, b);
  } else {
    return subtract(a, multiply(truncated_quotient(a, safe_divisor(b)), safe_divisor(b)));
  }
}

/// The remainder with the divisor's sign.
template <class T>
T floored_remainder(T a, T b) {
  const T rest = truncated_remainder(a, b);
  if constexpr (is_floating<T>) {
    if (rest == 0) return copysign(T(0), b);
  }
  return not_equal(rest, T(0)) & (less(rest, T(0)) ^ less(b, T(0))) ? add(rest, b) : rest;
}

template <class T>
T floor_divide(T a, T b) {
  const T rest = truncated_remainder(a, b);
  const T below = not_equal(rest, T(0)) & (less(rest, T(0)) ^ less(b, T(0)));
  if constexpr (is_floating<T>) {
    if (b == 0) return a / b;
    const T nearly = (a - rest) / b - below;
    if (nearly == 0) return copysign(T(0), a / b);
    return nearly - floor(nearly) > T(0.5) ? floor(nearly) + 1 : floor(nearly);
  } else {
    const T quotient = subtract(truncated_quotient(a, safe_divisor(b)), below);
    return safe_divisor(b) == b ? quotient : multiply(a, b);
  }
}

template <class T>
T absolute(T a) {
  return maximum(a, negative(a));
}

/// Of a complex number. It does not overflow on the way.
template <class T>
T magnitude(T re, T im) {
  constexpr T infinite = std::numeric_limits<T>::infinity();
  const T larger = maximum<T>(fabs(re), fabs(im));
  const T ratio = minimum<T>(fabs(re), fabs(im)) / (larger == 0 ? T(1) : larger);
  const T finite = sqrt(fma(ratio, ratio, T(1))) * larger;
  return equal<T>(fabs(re), infinite) | equal<T>(fabs(im), infinite) ? infinite : finite;
}

/// An integer to a negative power is rounded towards zero.
template <class T>
T power(T base, T exponent) {
  if constexpr (is_floating<T>) {
    return pow(base, exponent);
  } else {
    if (less(exponent, T(0)) && base != 1 && base != T(-1)) return 0;
    T result = 1;
    for (auto bits = wrapping(exponent); bits != 0; bits >>= 1U, base = multiply(base, base)) {
      if ((bits & 1U) != 0) result = multiply(result, base);
    }
    return result;
  }
}

/// A floating-point value that does not fit an integer gives what x86 gives, on every device.
template <class To, class From>
To convert(From a) {
  if constexpr (is_floating<To> || !is_floating<From>) {
    return number_as<To>(a);
  } else if constexpr (sizeof(To) < 4 || (sizeof(To) == 4 && is_signed<To>)) {
    return static_cast<To>(static_cast<i32>(fabs(a) < From(0x1p31) ? a : From(-0x1p31)));
  } else {
    const From shifted = sizeof(To) == 8 && !is_signed<To> && a >= From(0x1p63) ? a - From(0x1p64) : a;
    return static_cast<To>(static_cast<i64>(fabs(shifted) < From(0x1p63) ? shifted : From(-0x1p63)));
  }
}

/// A value of any type, for a functor that takes it apart.
template <class Word, unsigned Count, unsigned Alignment>
struct alignas(Alignment) words {
  Word held[Count];
};

/// It takes a copy, or the compiler would load the field byte by byte.
template <class T, class Value>
T field(Value of, unsigned offset = 0) {
  T part;
  memcpy(&part, reinterpret_cast<const char*>(&of) + offset, sizeof part);
  return part;
}

template <class T, class Value>
void set_field(Value& of, unsigned offset, T part) {
  memcpy(reinterpret_cast<char*>(&of) + offset, &part, sizeof part);
}

/// A signed integer that is in the order of the floats, with NaN above them all.
template <class T>
auto ordered_bits(T a) {
  using bits = std::conditional_t<sizeof(T) == 4, i32, i64>;
  constexpr bits highest = std::numeric_limits<bits>::max();
  const bits own = field<bits>(a);
  return not_equal(a, a) != 0 ? highest : own < 0 ? own ^ highest : own;
}

template <class T>
auto from_ordered_bits(T a) {
  return field<std::conditional_t<sizeof(T) == 4, f32, f64>>(a < 0 ? a ^ std::numeric_limits<T>::max() : a);
}

// A float16 is held as its bits.
#ifdef __CUDA_ARCH__
inline f32 from_half(u16 bits) {
  f32 value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
}
inline u16 to_half(f32 value) {
  u16 bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
}
inline u16 to_half(f64 value) {
  u16 bits;
  asm("cvt.rn.f16.f64 %0, %1;" : "=h"(bits) : "d"(value));
  return bits;
}
#else
#ifdef __aarch64__
using host_half = __fp16;  // GCC 12 has no _Float16 for C++ there.
#else
using host_half = _Float16;
#endif
inline f32 from_half(u16 bits) { return static_cast<f32>(__builtin_bit_cast(host_half, bits)); }
template <class T>
u16 to_half(T value) {
  return __builtin_bit_cast(u16, static_cast<host_half>(value));
}
#endif

}  // namespace sluice::detail::operations
