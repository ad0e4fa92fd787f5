#include "io/text.hpp"

#include <array>
#include <charconv>
#include <cmath>

namespace sluice::io::detail {

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) {
    if (c >= 'A' && c <= 'Z') c += 'a' - 'A';
  }
  return lower;
}

std::string extension_of(std::string_view path) {
  const std::size_t dot = path.find_last_of("./");
  return dot != std::string_view::npos && path[dot] == '.' ? lower_case(path.substr(dot)) : "";
}

std::string excerpt(std::string_view text) {
  constexpr std::size_t longest = 60;
  return std::string("'").append(text.substr(0, longest)).append(text.size() > longest ? "...'" : "'");
}

std::string listed(const std::vector<std::string>& names) {
  constexpr std::size_t most = 12;
  std::string list;
  for (std::size_t i = 0; i < names.size() && i < most; ++i) list.append(i == 0 ? "" : ", ").append(excerpt(names[i]));
  if (names.size() > most) list.append(" and ").append(std::to_string(names.size() - most)).append(" more");
  return list;
}

std::string decimal(double value) {
  std::array<char, 32> digits{};
  const bool whole = value == std::floor(value) && std::abs(value) < 1e15;
  const auto style = whole ? std::chars_format::fixed : std::chars_format::general;
  return {digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), value, style).ptr};
}

}  // namespace sluice::io::detail
