#include "support/text.hpp"

#include <fmt/format.h>

#include <array>

namespace sluice {

std::string counted(std::uint64_t count, std::string_view noun, digit_style style) {
  const std::string number =
      style == digit_style::grouped ? fmt::to_string(fmt::group_digits(count)) : std::to_string(count);
  return fmt::format("{} {}{}", number, noun, count == 1 ? "" : "s");
}

std::string_view si_prefix(int thousands) {
  static constexpr std::array prefixes{"p", "n", "µ", "m", "", "k", "M", "G", "T", "P"};
  return prefixes.at(thousands + 4);
}

std::string with_si_prefix(double value, std::string_view unit, si_style style) {
  if (value == 0) return fmt::format("0 {}", unit);
  const bool sentence = style == si_style::sentence;
  const int lowest = sentence ? -2 : -3;
  const int highest = sentence && unit == "s" ? 0 : 5;
  // The bounds are where three figures round up to the next prefix.
  int thousands = 0;
  for (; value >= 999.5 && thousands < highest; ++thousands) value /= 1000;
  for (; value < 0.9995 && thousands > lowest; --thousands) value *= 1000;

  const std::string_view prefix = sentence && thousands == -2 ? "u" : si_prefix(thousands);
  if (sentence && value < 999.5) return fmt::format("{:.3g} {}{}", value, prefix, unit);
  return fmt::format("{:.{}f} {}{}", value, value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2, prefix, unit);
}

}  // namespace sluice
