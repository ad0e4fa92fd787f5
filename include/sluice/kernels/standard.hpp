#pragma once

// What device code uses of the standard library. NVRTC has none, and libcu++'s headers would add a second to each of
// its compilations, so for NVRTC those few names are declared here.

#ifndef __CUDACC_RTC__

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>
#include <utility>

#else

// clang-format off
namespace std {

using int8_t = signed char; using int16_t = short; using int32_t = int; using int64_t = long;
using uint8_t = unsigned char; using uint16_t = unsigned short; using uint32_t = unsigned; using uint64_t = unsigned long;
using size_t = uint64_t; using uintptr_t = uint64_t; using ptrdiff_t = int64_t;
enum class byte : uint8_t {};
using ::atan2, ::fabs, ::hypot;

template <class A, class B> constexpr bool is_same_v = false;
template <class A> constexpr bool is_same_v<A, A> = true;
template <class T, class... Any> constexpr bool is_one_of = (is_same_v<T, Any> || ...);
template <class T> constexpr bool is_floating_point_v = is_one_of<T, float, double>;
template <class T> constexpr bool is_signed_v = is_one_of<T, int8_t, int16_t, int32_t, int64_t, float, double>;
template <class T> constexpr bool is_arithmetic_v = is_signed_v<T> || is_one_of<T, bool, uint8_t, uint16_t, uint32_t, uint64_t>;
template <class T> constexpr bool is_integral_v = is_arithmetic_v<T> && !is_floating_point_v<T>;

template <bool, class A, class B> struct conditional { using type = A; };
template <class A, class B> struct conditional<false, A, B> { using type = B; };
template <bool If, class A, class B> using conditional_t = typename conditional<If, A, B>::type;
template <class T> T&& declval();
template <class T> T decayed(T);
template <class T> using remove_cvref_t = decltype(decayed(declval<T>()));

template <class T, T...> struct integer_sequence {};
template <size_t... Index> using index_sequence = integer_sequence<size_t, Index...>;

template <class T>
struct numeric_limits {
  static constexpr bool has_infinity = is_floating_point_v<T>;
  static constexpr T infinity() { return has_infinity ? static_cast<T>(__builtin_bit_cast(float, 0x7F80'0000U)) : 0; }
  static constexpr T quiet_NaN() { return static_cast<T>(__builtin_bit_cast(float, 0x7FC0'0000U)); }
  static constexpr T max() { return static_cast<T>(~0UL >> (64 - 8 * sizeof(T) + is_signed_v<T>)); }
  static constexpr T lowest() { return static_cast<T>(~static_cast<uint64_t>(max())); }
};

}  // namespace std
// clang-format on

#endif
