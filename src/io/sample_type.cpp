#include "sluice/io/sample_type.hpp"

#include "io/text.hpp"

namespace sluice::io {

std::string_view name_of(sample_type type) { return type == sample_type::boolean ? "bool" : to_string(type); }

std::optional<stored_type> parse_type(std::string_view spelling) {
  const std::string lower = lower_case(spelling);
  std::string_view name = lower;
  const std::endian order = name.ends_with("_be") ? std::endian::big : std::endian::little;
  if (name.ends_with("_be") || name.ends_with("_le")) name.remove_suffix(3);
  if (name.starts_with("ri") || name.starts_with("ru") || name.starts_with("rf")) name.remove_prefix(1);
  if (name == "bool") return stored_type{sample_type::boolean, order};
  const std::optional<element_type> found = sluice::detail::element_type_named(name);
  return found > sample_type::boolean ? std::optional(stored_type{*found, order}) : std::nullopt;
}

}  // namespace sluice::io
