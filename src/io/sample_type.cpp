#include "sluice/io/sample_type.hpp"

#include <algorithm>
#include <array>

#include "io/text.hpp"

namespace sluice::io {
namespace {

constexpr std::array<std::string_view, 20> names = {"bool", "u8",   "i8",   "u16",  "i16",  "u32", "i32",
                                                    "u64",  "i64",  "f16",  "f32",  "f64",  "cu8", "ci8",
                                                    "cu16", "ci16", "cu32", "ci32", "cf32", "cf64"};
static_assert(names[static_cast<std::size_t>(sample_type::cf64)] == "cf64");

}  // namespace

std::string_view name_of(sample_type type) { return names.at(static_cast<std::size_t>(type)); }

std::optional<stored_type> parse_type(std::string_view spelling) {
  const std::string lower = detail::lower_case(spelling);
  std::string_view name = lower;
  const std::endian order = name.ends_with("_be") ? std::endian::big : std::endian::little;
  if (name.ends_with("_be") || name.ends_with("_le")) name.remove_suffix(3);
  if (name.starts_with("ri") || name.starts_with("ru") || name.starts_with("rf")) name.remove_prefix(1);
  const auto* found = std::ranges::find(names, name);
  if (found == names.end()) return std::nullopt;
  return stored_type{static_cast<sample_type>(found - names.begin()), order};
}

}  // namespace sluice::io
