#include "sluice/plan/port.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <vector>

#include "sluice/error.hpp"

namespace sluice {
namespace {

constexpr auto type_names = std::to_array<std::string_view>(
    {"opaque", "view", "boolean", "u8",  "i8",  "u16",  "i16",  "u32",  "i32",  "u64",  "i64",
     "f16",    "f32",  "f64",     "cu8", "ci8", "cu16", "ci16", "cu32", "ci32", "cf32", "cf64"});
static_assert(type_names.size() == static_cast<std::size_t>(element_type::cf64) + 1);

}  // namespace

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

std::string_view to_string(element_type type) noexcept { return type_names[static_cast<std::size_t>(type)]; }

namespace detail {

std::optional<element_type> element_type_named(std::string_view name) noexcept {
  const auto* const found = std::ranges::find(type_names, name);
  if (found == type_names.end()) return std::nullopt;
  return static_cast<element_type>(found - type_names.begin());
}

dims dims_of(const shape& form) {
  const double values = static_cast<double>(form.channels) * static_cast<double>(form.length);
  if (values == 0 || values >= 0x1p31) {
    throw usage_error(
        fmt::format("items of {} channels by {} values cannot be used; an item holds from 1 to 2^31 - 1 values",
                    form.channels, form.length));
  }
  std::vector sizes{form.channels, form.length};
  std::erase(sizes, 1U);
  return dims(sizes);
}

port typed_port(std::string name, element_type type, const dims& sizes) {
  if (type == element_type::opaque || type == element_type::view) {
    throw usage_error(fmt::format("'{}' needs a type whose size is known: a boolean, a number or a complex one", name));
  }
  return {std::move(name), size_of(type), size_of(type), yield::fixed, type, sizes};
}

}  // namespace detail
}  // namespace sluice
