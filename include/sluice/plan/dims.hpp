#pragma once

#include <cstddef>
#include <initializer_list>
#include <span>
#include <string>

#include "sluice/device/call.hpp"

namespace sluice {

/// The dimensions of one item or of a table, in C order: the last one varies fastest. A single value has none.
class dims {
 public:
  static constexpr unsigned most = detail::most_axes;

  dims() = default;
  /// Throws `usage_error` for more than four dimensions, an empty one, or 2^31 values or more.
  explicit dims(std::span<const std::size_t> sizes);
  dims(std::initializer_list<std::size_t> sizes) : dims(std::span(sizes.begin(), sizes.size())) {}

  [[nodiscard]] SLUICE_FN unsigned rank() const { return rank_; }
  SLUICE_FN std::size_t operator[](unsigned axis) const { return sizes_[axis]; }
  [[nodiscard]] SLUICE_FN const std::size_t* begin() const { return sizes_; }
  [[nodiscard]] SLUICE_FN const std::size_t* end() const { return sizes_ + rank_; }
  /// The number of values.
  [[nodiscard]] SLUICE_FN std::size_t count() const { return sizes_[0] * sizes_[1] * sizes_[2] * sizes_[3]; }

  bool operator==(const dims&) const = default;

 private:
  std::size_t sizes_[most] = {1, 1, 1, 1};
  unsigned rank_ = 0;
};

/// As NumPy prints a shape: `()`, `(8,)` or `(2048, 2048)`.
std::string to_string(const dims& sizes);

}  // namespace sluice
