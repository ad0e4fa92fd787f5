#include "plot/axis.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>

#include "support/text.hpp"

namespace sluice::plot::detail {
namespace {

struct display_unit {
  real size;
  std::string symbol;
};

/// `digits` × 10^`exponent`, exactly.
std::string decimal(long long digits, int exponent) {
  std::string text = std::to_string(std::llabs(digits));
  if (exponent >= 0) {
    if (digits != 0) text.append(exponent, '0');
  } else {
    const std::size_t places = -exponent;
    if (text.size() <= places) text.insert(0, places + 1 - text.size(), '0');
    text.insert(text.size() - places, 1, '.');
  }
  return digits < 0 ? "−" + text : text;
}

std::string times_power_of_ten(int exponent) {
  constexpr std::array superscripts{"⁰", "¹", "²", "³", "⁴", "⁵", "⁶", "⁷", "⁸", "⁹"};
  std::string text = "×10";
  for (const char each : std::to_string(exponent)) text += each == '-' ? "⁻" : superscripts[each - '0'];
  return text;
}

display_unit choose_unit(const axis& along) {
  const real magnitude = std::max(std::abs(along.low), std::abs(along.high));
  const bool narrow = along.high - along.low < magnitude / 100;  // 1089.2 MHz reads better than 1.0892 GHz
  const int thousands = static_cast<int>(std::floor(std::log10(narrow ? magnitude / 10 : magnitude) / 3));
  const real size = std::pow(1000.0L, thousands);
  const auto with_prefix = [&](const std::string& symbol) -> display_unit {
    if (std::abs(thousands) > 4) return {size, fmt::format("{} {}", times_power_of_ten(3 * thousands), symbol)};
    return {size, fmt::format("{}{}", si_prefix(thousands), symbol)};
  };
  switch (along.unit) {
    case unit::decibels: return {1, "dB"};
    case unit::cycles_per_sample: return {1, "cycles per sample"};
    case unit::hertz: return with_prefix("Hz");
    case unit::seconds:
      if (magnitude < 1000 || magnitude > 1e10) return with_prefix("s");
      if (magnitude < 3 * 3600) return {60, "min"};
      return magnitude < 5 * 86'400 ? display_unit{3600, "h"} : display_unit{86'400, "days"};
    case unit::none:
    case unit::samples: break;
  }
  if (magnitude >= 1e-3 && magnitude < 1e5) return {1, ""};
  return {size, times_power_of_ten(3 * thousands)};
}

}  // namespace

axis axis_around(std::string name, unit measure, real least, real greatest) {
  if (least > greatest) least = greatest = 0;
  const real magnitude = std::max(std::abs(least), std::abs(greatest));
  real margin = (greatest - least) * 0.06L;
  if (measure == unit::decibels) {
    margin = std::max(margin, 1.0L);
  } else if (margin <= magnitude * 1e-14L) {
    margin = magnitude > 0 ? magnitude / 10 : 1;
  }
  return {std::move(name), measure, least - margin, greatest + margin};
}

scale round_ticks(const axis& along, double max_intervals) {
  const auto [size, symbol] = choose_unit(along);
  real least_step = (along.high - along.low) / max_intervals;
  if (along.unit == unit::samples) least_step = std::max(least_step, 1.0L);
  least_step /= size;

  int exponent = static_cast<int>(std::floor(std::log10(least_step)));
  const real leading = least_step / std::pow(10.0L, exponent);
  if (leading > 5) ++exponent;
  const int digit = leading <= 1 || leading > 5 ? 1 : (leading <= 2 ? 2 : 5);
  const real step = digit * std::pow(10.0L, exponent) * size;

  constexpr real rounding_slack = 1e-6;  // of a step, so that a tick at the very end is kept
  scale result{symbol.empty() ? along.name : fmt::format("{} ({})", along.name, symbol)};
  const long long last = std::llround(std::floor(along.high / step + rounding_slack));
  for (long long index = std::llround(std::ceil(along.low / step - rounding_slack)); index <= last; ++index) {
    result.ticks.push_back({along.fraction(index * step), decimal(index * digit, exponent)});
  }
  return result;
}

}  // namespace sluice::plot::detail
