#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

namespace sluice::io {

/// What one sample is. A complex sample is two components, I before Q. A `boolean` is one byte, true unless zero.
enum class sample_type : std::uint8_t {
  // clang-format off
  boolean, u8, i8, u16, i16, u32, i32, u64, i64, f16, f32, f64,
  cu8, ci8, cu16, ci16, cu32, ci32, cf32, cf64,
  // clang-format on
};

constexpr bool is_complex(sample_type type) { return type >= sample_type::cu8; }

/// The type of I and of Q. A real type is its own component.
constexpr sample_type component_of(sample_type type) {
  using enum sample_type;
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
constexpr bool is_floating(sample_type type) { return component_of(type) >= sample_type::f16; }

/// Bytes in one sample, both components of a complex one included.
constexpr std::size_t size_of(sample_type type) {
  using enum sample_type;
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

/// A component `x` stands for `(x - zero) / full_scale`.
struct scaling {
  double zero = 0;
  double full_scale = 1;
};

/// How the integers of a scaled stream map to [-1, 1]. The identity for `boolean` and floating-point types.
constexpr scaling scaling_of(sample_type type) {
  using enum sample_type;
  if (type == cu8) return {127.5, 127.5};
  if (type == boolean || is_floating(type)) return {};
  const sample_type component = component_of(type);
  const auto half_range = static_cast<double>(std::uint64_t{1} << (8 * size_of(component) - 1));
  const bool is_unsigned = component == u8 || component == u16 || component == u32 || component == u64;
  return {is_unsigned ? half_range : 0, half_range};
}

/// The enumerator's spelling, such as `ci16`; `bool` for `boolean`.
std::string_view name_of(sample_type type);

/// A sample type as a raw file holds it.
struct stored_type {
  sample_type type = sample_type::f32;
  std::endian byte_order = std::endian::little;
};

/// Understands what `name_of` returns and SigMF's spellings (`ri16_le`, `cf32_be`), in any letter case.
std::optional<stored_type> parse_type(std::string_view spelling);

}  // namespace sluice::io
