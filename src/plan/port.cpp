#include "sluice/plan/port.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "sluice/error.hpp"

namespace sluice {

dims::dims(std::span<const std::size_t> sizes) : rank_(static_cast<unsigned>(sizes.size())) {
  double values = 1;
  for (const std::size_t size : sizes) values *= static_cast<double>(size);
  if (sizes.size() > most || values == 0 || values >= 0x1p31) {
    throw usage_error(
        fmt::format("the dimensions ({}) cannot be used: give at most {}, with 1 to 2^31 - 1 values in all",
                    fmt::join(sizes, ", "), most));
  }
  std::ranges::copy(sizes, sizes_);
}

std::string to_string(const dims& sizes) {
  return fmt::format("({}{})", fmt::join(sizes, ", "), sizes.rank() == 1 ? "," : "");
}

std::string_view to_string(element_type type) noexcept {
  constexpr std::array names{"opaque", "view", "boolean", "u8",  "i8",  "u16", "i16",  "u32",  "i32",
                             "u64",    "i64",  "f32",     "f64", "cu8", "ci8", "ci16", "cf32", "cf64"};
  return names[static_cast<std::size_t>(type)];
}

}  // namespace sluice
