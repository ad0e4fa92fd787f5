#include "cli/values.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <initializer_list>
#include <optional>

#include "sluice/error.hpp"

namespace sluice::cli {
namespace {

[[noreturn]] void refuse(std::string_view text, const std::string& wanted) {
  throw usage_error("'" + std::string(text) + "' is not " + wanted);
}

template <class Number>
using units = std::initializer_list<std::pair<std::string_view, Number>>;

/// The number at the start of `text`, and the factor of the unit that follows it.
template <class Number>
std::optional<std::pair<Number, Number>> with_unit(std::string_view text, units<Number> known) {
  if (text.starts_with('+')) text.remove_prefix(1);
  Number number{};
  const auto [end, status] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (status != std::errc()) return std::nullopt;
  text.remove_prefix(end - text.data());
  if (text.empty()) return std::pair(number, Number{1});
  for (const auto& [unit, factor] : known) {
    if (unit == text) return std::pair(number, factor);
  }
  return std::nullopt;
}

std::string_view without_suffix(std::string_view text, std::string_view suffix) {
  return text.substr(0, text.size() - (text.ends_with(suffix) ? suffix.size() : 0));
}

/// Edits that turn one into the other, where swapping two neighbours is one.
std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector table(from.size() + 1, std::vector<std::size_t>(to.size() + 1));
  const auto same = [&](std::size_t i, std::size_t j) {
    return std::tolower(static_cast<unsigned char>(from[i - 1])) == to[j - 1];
  };
  for (std::size_t i = 0; i <= from.size(); ++i) {
    for (std::size_t j = 0; j <= to.size(); ++j) {
      std::size_t& best = table[i][j] = i + j;
      if (i == 0 || j == 0) continue;
      best = std::min({table[i - 1][j] + 1, table[i][j - 1] + 1, table[i - 1][j - 1] + (same(i, j) ? 0 : 1)});
      if (i > 1 && j > 1 && same(i, j - 1) && same(i - 1, j)) best = std::min(best, table[i - 2][j - 2] + 1);
    }
  }
  return table.back().back();
}

}  // namespace

std::uint64_t parse_count(std::string_view text, std::uint64_t least, std::uint64_t most) {
  const auto found = with_unit<std::uint64_t>(
      without_suffix(without_suffix(text, "B"), "i"),
      {{"k", 1ULL << 10U}, {"K", 1ULL << 10U}, {"M", 1ULL << 20U}, {"G", 1ULL << 30U}, {"T", 1ULL << 40U}});
  if (!found) refuse(text, "a whole number such as 1000, 64k or 1M");
  const auto [number, factor] = *found;
  if (number > most / factor)
    throw usage_error(std::string(text) + " is too much; the most is " + std::to_string(most));
  if (number * factor < least) {
    throw usage_error(std::string(text) + " is too little; the least is " + std::to_string(least));
  }
  return number * factor;
}

double parse_real(std::string_view text) {
  const auto found = with_unit<double>(text, {});
  if (!found || !std::isfinite(found->first)) refuse(text, "a number such as 0.25 or 1e-3");
  return found->first;
}

double parse_frequency(std::string_view text) {
  const auto found = with_unit<double>(without_suffix(text, "Hz"), {{"k", 1e3}, {"K", 1e3}, {"M", 1e6}, {"G", 1e9}});
  if (!found || !std::isfinite(found->first * found->second)) refuse(text, "a frequency such as 48000, 48k or 2.4M");
  return found->first * found->second;
}

double parse_seconds(std::string_view text) {
  constexpr double longest_seconds = 1e9;  // Its nanoseconds fit 64 bits.
  const auto found = with_unit<double>(
      text, {{"ns", 1e-9}, {"us", 1e-6}, {"µs", 1e-6}, {"ms", 1e-3}, {"s", 1}, {"m", 60}, {"min", 60}, {"h", 3600}});
  const double seconds = found ? found->first * found->second : -1;
  if (!(seconds >= 0 && seconds <= longest_seconds)) refuse(text, "a time such as 2s, 10ms or 75us");
  return seconds;
}

std::chrono::nanoseconds parse_duration(std::string_view text) {
  return std::chrono::round<std::chrono::nanoseconds>(std::chrono::duration<double>(parse_seconds(text)));
}

void refuse_unknown(std::string_view kind, std::string_view name, const std::vector<std::string_view>& known) {
  constexpr std::size_t longest_list = 24;
  const auto bare = [](std::string_view word) {
    return word.substr(std::min(word.find_first_not_of('-'), word.size()));
  };
  const std::string_view typed = bare(name);
  const auto distance = [&](std::string_view candidate) -> std::size_t {
    const std::size_t edits = edit_distance(typed, bare(candidate));
    return edits > 1 && typed.size() >= 3 && bare(candidate).starts_with(typed) ? 1 : edits;
  };
  std::string message = "unknown " + std::string(kind) + " '" + std::string(name) + "'";
  const std::string_view nearest = std::ranges::min(known, {}, distance);
  if (distance(nearest) <= typed.size() / 3)
    throw usage_error(message + "; did you mean '" + std::string(nearest) + "'?");
  if (known.size() > longest_list) throw usage_error(message + "; --help lists them");
  for (const std::string_view each : known) message.append(each == known.front() ? "; use one of " : ", ").append(each);
  throw usage_error(message);
}

}  // namespace sluice::cli
