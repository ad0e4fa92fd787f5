#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "sluice/support/element_type.hpp"

namespace sluice::io {

/// What one sample is: any `element_type` but `opaque` and `view`.
using sample_type = element_type;

using sluice::component_of;
using sluice::is_complex;
using sluice::is_floating;
using sluice::scaling;
using sluice::size_of;

/// How the integers of a scaled stream map to [-1, 1]. The identity for `boolean` and floating-point types.
constexpr scaling scaling_of(sample_type type) {
  using enum element_type;
  if (type == cu8) return {127.5, 127.5};
  if (type == boolean || is_floating(type)) return {};
  const sample_type component = component_of(type);
  const auto half_range = static_cast<double>(std::uint64_t{1} << (8 * size_of(component) - 1));
  return {sluice::detail::is_unsigned(type) ? half_range : 0, half_range};
}

namespace detail {

/// Each byte of what stands in for lost samples.
constexpr std::byte silent_byte(sample_type type) {
  return component_of(type) == sample_type::u8 ? std::byte{128} : std::byte{0};
}

}  // namespace detail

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
