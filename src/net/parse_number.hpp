#pragma once

#include <charconv>
#include <optional>
#include <string_view>

namespace sluice::net::detail {

/// The value of `text` if all of it is a decimal number that fits.
template <class Unsigned>
std::optional<Unsigned> parse_number(std::string_view text) {
  Unsigned value{};
  const char* const last = text.data() + text.size();
  const auto [stopped, failure] = std::from_chars(text.data(), last, value);
  if (failure != std::errc{} || stopped != last) return std::nullopt;
  return value;
}

}  // namespace sluice::net::detail
