#pragma once

#include <atomic>
#include <cstdint>
#include <cstring>
#include <span>
#include <vector>

#include "io/origin.hpp"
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

/// Turns the components of one type into those of another, rounding and clipping. Any thread may use it.
class converter {
 public:
  /// With `watch_full_scale` it also counts values beyond ±1 that `to` can hold.
  converter(meaning from, meaning to, bool watch_full_scale = false)
      : from_(from), to_(to), watch_full_scale_(watch_full_scale) {}

  /// True if bytes need not pass through it.
  [[nodiscard]] bool is_identity() const { return !watch_full_scale_ && same_components(); }

  /// Where byte `offset` of the input lands in the output.
  [[nodiscard]] std::uint64_t converted_offset(std::uint64_t offset) const {
    return offset / size_of(component_of(from_.type)) * size_of(component_of(to_.type));
  }

  /// Calls `take(converted)` for each block of `bytes`, in order.
  template <class Take>
  void for_each_block(std::span<const std::byte> bytes, Take take) {
    if (is_identity()) return take(bytes);
    constexpr std::size_t block_bytes = 32 << 10;
    std::vector<double> values;
    std::vector<std::byte> converted;
    for (std::size_t at = 0; at < bytes.size(); at += block_bytes) {
      take(convert(bytes.subspan(at, std::min(block_bytes, bytes.size() - at)), values, converted));
    }
  }

  /// Adds a notice if anything was clipped.
  void report(origin& to) const;

 private:
  [[nodiscard]] bool same_components() const;
  std::span<const std::byte> convert(std::span<const std::byte> bytes, std::vector<double>& values,
                                     std::vector<std::byte>& converted);

  meaning from_;
  meaning to_;
  bool watch_full_scale_;
  std::atomic<std::uint64_t> clipped_ = 0;
  std::atomic<std::uint64_t> beyond_full_scale_ = 0;
};

}  // namespace sluice::io::detail
