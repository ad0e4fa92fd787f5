#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "sluice/plan/dims.hpp"
#include "sluice/support/element_type.hpp"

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

/// An input or output of a pipeline.
struct port {
  std::string name;
  std::size_t value_bytes = 0;
  std::size_t alignment = 1;
  sluice::yield yield = yield::fixed;
  element_type type = element_type::opaque;
  sluice::dims dims;
  /// Whether the last dimension counts the bins of a frame. Otherwise every value is a channel.
  bool has_bins = true;

  [[nodiscard]] sluice::shape shape() const noexcept {
    const std::size_t length = has_bins && dims.rank() != 0 ? dims[dims.rank() - 1] : 1;
    return {dims.count() / length, length};
  }
  [[nodiscard]] std::size_t item_bytes() const noexcept { return value_bytes * dims.count(); }
};

namespace detail {

inline shape shape_of(const dims& sizes) { return port{.dims = sizes}.shape(); }

/// The channels and the length, where they are above 1. Throws `usage_error` if they make no item.
dims dims_of(const shape& form);

/// Throws `usage_error` for `opaque` and `view`.
port typed_port(std::string name, element_type type, const dims& sizes);

}  // namespace detail
}  // namespace sluice
