#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "sluice/plan/dims.hpp"

namespace sluice {

/// What one item of a signal holds: for each channel in turn, `length` values.
struct shape {
  std::size_t channels = 1;
  std::size_t length = 1;

  [[nodiscard]] SLUICE_FN std::size_t width() const { return channels * length; }
  bool operator==(const shape&) const = default;
};

/// How many items a signal has.
enum class yield : std::uint8_t {
  fixed,    ///< A function of the input's length.
  records,  ///< It depends on the data.
  summary,  ///< One at the end, and one for each snapshot.
};

/// The type of a signal's values, for code that learns it at run time. A `c` stands for a `complex` of that type.
enum class element_type : std::uint8_t {
  opaque,  ///< A struct of the user's, of which only the size and the alignment are known.
  view,    ///< Points into the signal that it was made from, so it lasts for one chunk and stays on the device.
  boolean,
  u8,
  i8,
  u16,
  i16,
  u32,
  i32,
  u64,
  i64,
  f32,
  f64,
  cu8,
  ci8,
  ci16,
  cf32,
  cf64,
};

/// The enumerator's name.
std::string_view to_string(element_type type) noexcept;

/// An input or output of a pipeline.
struct port {
  std::string name;
  std::size_t value_bytes = 0;
  std::size_t alignment = 1;
  sluice::shape shape;
  sluice::yield yield = yield::fixed;
  element_type type = element_type::opaque;
  /// The same values as `shape`. An item that was declared by its dimensions has the last one as its `length`, and
  /// all the others as its `channels`.
  sluice::dims dims;

  [[nodiscard]] std::size_t item_bytes() const noexcept { return value_bytes * shape.width(); }
};

namespace detail {

inline shape shape_of(const dims& sizes) {
  const std::size_t length = sizes.rank() == 0 ? 1 : sizes[sizes.rank() - 1];
  return {sizes.count() / length, length};
}

}  // namespace detail
}  // namespace sluice
