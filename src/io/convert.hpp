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
};

/// Calls `function` with a zero of the C++ type that holds a component. `boolean` and `f16` go as their bits.
template <class Function>
decltype(auto) with_component(sample_type type, Function function) {
  using enum sample_type;
  switch (component_of(type)) {
    case i8: return function(std::int8_t{});
    case i16: return function(std::int16_t{});
    case i32: return function(std::int32_t{});
    case i64: return function(std::int64_t{});
    case f16:
    case u16: return function(std::uint16_t{});
    case u32: return function(std::uint32_t{});
    case u64: return function(std::uint64_t{});
    case f32: return function(float{});
    case f64: return function(double{});
    default: return function(std::uint8_t{});
  }
}

/// Element `index` of bytes that need not be aligned.
template <class T>
T element(const std::byte* bytes, std::size_t index) {
  T value;
  std::memcpy(&value, bytes + index * sizeof(T), sizeof(T));
  return value;
}

/// The value of each component in `bytes`.
void to_doubles(meaning from, std::span<const std::byte> bytes, std::vector<double>& values);

/// Stores `values` as components, rounding and clipping. Returns how many did not fit.
std::uint64_t from_doubles(meaning to, std::span<const double> values, std::vector<std::byte>& bytes);

}  // namespace sluice::io::detail
