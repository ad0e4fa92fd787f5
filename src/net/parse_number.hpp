#pragma once

#include <charconv>
#include <optional>
#include <string_view>

namespace sluice::net::detail {

/// The value of `text` if all of it is a decimal number that fits.
template <class Unsigned>
std::optional<Unsigned> parse_number(std::string_view text) {
  Unsigned value{};
  const auto [stopped, failure] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (failure != std::errc{} || stopped != text.data() + text.size()) return std::nullopt;
  return value;
}

}  // namespace sluice::net::detail
