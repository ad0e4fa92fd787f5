#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <type_traits>

namespace sluice {

/// The type of a value, for code that learns it at run time. A `c` stands for two components of that type, I before Q.
enum class element_type : std::uint8_t {
  opaque,   ///< Plain bytes, or a struct of the user's, of which only the size and the alignment are known.
  view,     ///< Points into the signal that it was made from, so it lasts for one chunk and stays on the device.
  boolean,  ///< One byte, true unless it is zero.
  // clang-format off
  u8, i8, u16, i16, u32, i32, u64, i64, f16, f32, f64,
  cu8, ci8, cu16, ci16, cu32, ci32, cf32, cf64,
  // clang-format on
};

/// The enumerator's name.
std::string_view to_string(element_type type) noexcept;

constexpr bool is_complex(element_type type) { return type >= element_type::cu8; }

/// The type of I and of Q. A real type is its own component.
constexpr element_type component_of(element_type type) {
  using enum element_type;
  switch (type) {
    case cu8: return u8;
    case ci8: return i8;
    case cu16: return u16;
    case ci16: return i16;
    case cu32: return u32;
    case ci32: return i32;
    case cf32: return f32;
    case cf64: return f64;
    default: return type;
  }
}

/// True for real and complex floating-point types.
constexpr bool is_floating(element_type type) { return component_of(type) >= element_type::f16; }

/// Bytes in one value, both components of a complex one included. It is 1 for `opaque` and `view`.
constexpr std::size_t size_of(element_type type) {
  using enum element_type;
  const std::size_t components = is_complex(type) ? 2 : 1;
  switch (component_of(type)) {
    case u16:
    case i16:
    case f16: return 2 * components;
    case u32:
    case i32:
    case f32: return 4 * components;
    case u64:
    case i64:
    case f64: return 8 * components;
    default: return components;
  }
}

/// A stored component `x` stands for `(x - zero) / full_scale`.
struct scaling {
  double zero = 0;
  double full_scale = 1;

  bool operator==(const scaling&) const = default;
};

namespace detail {

/// The complex type with such components, or `opaque` if there is none.
constexpr element_type complex_of(element_type component) {
  using enum element_type;
  for (const element_type type : {cu8, ci8, cu16, ci16, cu32, ci32, cf32, cf64}) {
    if (component_of(type) == component) return type;
  }
  return opaque;
}

constexpr bool is_unsigned(element_type type) {
  using enum element_type;
  const element_type part = component_of(type);
  return part == u8 || part == u16 || part == u32 || part == u64;
}

/// The type that `to_string` gives this name.
std::optional<element_type> element_type_named(std::string_view name) noexcept;

/// That of a number, or of a complex one from any library.
template <class T>
constexpr element_type number_type_of() {
  using enum element_type;
  if constexpr (requires(const T& z) {
                  z.imag();
                  requires sizeof(T) == 2 * sizeof(typename T::value_type);
                }) {
    return complex_of(number_type_of<typename T::value_type>());
  } else if constexpr (std::is_same_v<T, float> || std::is_same_v<T, double>) {
    return sizeof(T) == 4 ? f32 : f64;
  } else if constexpr (!std::is_integral_v<T> || sizeof(T) > 8) {
    return opaque;
  } else if constexpr (std::is_same_v<T, bool>) {
    return boolean;
  } else if constexpr (std::is_signed_v<T>) {
    return sizeof(T) == 1 ? i8 : sizeof(T) == 2 ? i16 : sizeof(T) == 4 ? i32 : i64;
  } else {
    return sizeof(T) == 1 ? u8 : sizeof(T) == 2 ? u16 : sizeof(T) == 4 ? u32 : u64;
  }
}

}  // namespace detail
}  // namespace sluice
