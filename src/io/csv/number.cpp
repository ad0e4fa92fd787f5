#include "io/csv/number.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <string>

#include "io/csv/cells.hpp"
#include "io/text.hpp"

namespace sluice::io::detail {
namespace {

constexpr std::size_t max_number_bytes = 1024;

bool is_missing(std::string_view cell) {
  constexpr auto words = std::to_array<std::string_view>({"", "na", "n/a", "#n/a", "<na>", "null", "none"});
  return cell.size() <= 4 && std::ranges::find(words, lower_case(cell)) != words.end();
}

/// Up to 15 digits and their power of ten are both exact in a double, so that one division rounds correctly.
std::optional<double> parse_short(std::string_view text, char mark) {
  static constexpr auto powers_of_ten =
      std::to_array<double>({1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14});
  const bool negative = text.starts_with('-');
  text.remove_prefix(negative ? 1 : 0);
  if (text.empty() || text.size() > powers_of_ten.size()) return std::nullopt;
  std::int64_t digits = 0;
  std::size_t decimals = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (is_digit(text[i])) {
      digits = digits * 10 + (text[i] - '0');
    } else if (text[i] == mark && decimals == 0 && i > 0 && i + 1 < text.size()) {
      decimals = text.size() - i - 1;
    } else {
      return std::nullopt;
    }
  }
  return static_cast<double>(digits) / powers_of_ten[decimals] * (negative ? -1 : 1);
}

std::optional<double> parse_plain(std::string_view text) {
  double value = 0;
  const auto [end, status] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (end != text.data() + text.size() || status == std::errc::invalid_argument) return std::nullopt;
  if (status == std::errc{}) return value;
  // Out of range: zero or infinity, as in C and Python.
  long double wide = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), wide).ec != std::errc{}) return std::nullopt;
  return static_cast<double>(wide);
}

/// Replaces typographic minus signs and group separators, and drops the brackets of a list pasted from a program.
std::string in_ascii(std::string_view cell) {
  constexpr auto replacements = std::to_array<std::pair<std::string_view, char>>(
      {{"\u2212", '-'}, {"\u2013", '-'}, {"\u00a0", '\''}, {"\u202f", '\''}, {"\u2019", '\''}, {"\xa0", '\''}});
  while (cell.starts_with('[')) cell.remove_prefix(1);
  while (cell.ends_with(']')) cell.remove_suffix(1);
  std::string text;
  while (!cell.empty()) {
    const auto* found =
        cell[0] > 0 && cell[0] < 0x7f
            ? replacements.end()
            : std::ranges::find_if(replacements, [&](auto each) { return cell.starts_with(each.first); });
    text += found != replacements.end() ? found->second : cell[0];
    cell.remove_prefix(found != replacements.end() ? found->first.size() : 1);
  }
  text.erase(text.find_last_not_of(" '") + 1);
  return text.erase(0, text.find_first_not_of(" '"));
}

/// Removes the separators of the whole part, if they stand every three digits.
bool ungroup(std::string& text, decimal_mark mark) {
  const std::size_t start = text.starts_with('-') ? 1 : 0;
  const std::size_t first = text.find_first_not_of("0123456789", start);
  if (first == std::string_view::npos) return true;
  const char separator = text[first];
  // Spaces alone do not do, as "100 200" is more likely two numbers.
  const bool groups = separator == '\'' || (separator == ' ' && text.find_first_of(".,") != std::string_view::npos) ||
                      (separator == ',' && mark == decimal_mark::point) ||
                      (separator == '.' && mark == decimal_mark::comma);
  if (!groups) return true;
  if (first == start || first - start > 3 || text[start] == '0') return false;
  for (std::size_t at = first; at < text.size() && text[at] == separator; at += 3) {
    text.erase(at, 1);
    if (std::min(text.find_first_not_of("0123456789", at), text.size()) != at + 3) return false;
  }
  return true;
}

/// The number as C writes it, or nothing.
std::string plainly(std::string_view cell, decimal_mark mark) {
  if (cell.size() > max_number_bytes) return {};
  std::string text = in_ascii(cell);
  if (text.starts_with('+') && !text.starts_with("+-")) text.erase(0, 1);
  if (text.starts_with(',') || text.ends_with(',') || !ungroup(text, mark)) return {};
  for (char& c : text) {
    if (c == '.' && mark == decimal_mark::comma) return {};
    if (c == ',' && mark != decimal_mark::point) c = '.';
    if (c == 'D' || c == 'd') c = 'e';  // Fortran
  }
  return text;
}

bool is_timestamp(std::string_view cell) {
  if (!is_digit(cell[0])) return false;
  for (std::size_t i = 1; i + 1 < cell.size(); ++i) {
    const bool joins = cell[i] == '-' || cell[i] == '/' || cell[i] == ':';
    if (joins && is_digit(cell[i - 1]) && is_digit(cell[i + 1])) return true;
  }
  return cell.size() >= 8 && std::ranges::count(cell.substr(1, 5), '.') == 2;  // 31.12.2024
}

bool starts_with_wide_digit(std::string_view cell) { return cell >= "\uff10" && cell < "\uff1a"; }

bool has_word(std::string_view cell) {
  const auto is_letter = [](char c) { return (c | 0x20) >= 'a' && (c | 0x20) <= 'z'; };
  return std::ranges::adjacent_find(cell, [&](char a, char b) { return is_letter(a) && is_letter(b); }) != cell.end();
}

}  // namespace

std::optional<double> parse_number(std::string_view cell, decimal_mark mark) {
  if (const auto value = parse_short(cell, mark == decimal_mark::comma ? ',' : '.')) return value;
  if (mark != decimal_mark::comma) {
    if (const auto value = parse_plain(cell)) return value;
  }
  if (is_missing(cell)) return NAN;
  return parse_plain(plainly(cell, mark));
}

std::string whole_digits(std::string_view cell, decimal_mark mark) {
  std::string text = plainly(cell, mark);
  const std::size_t last = text.find_last_not_of('0');
  if (last != std::string::npos && text[last] == '.') text.erase(last);
  return text;
}

std::optional<std::complex<double>> parse_complex(std::string_view cell, decimal_mark mark) {
  if (const auto real = parse_number(cell, mark)) return *real;
  if (cell.size() > max_number_bytes) return std::nullopt;
  std::string text = in_ascii(cell);
  if (text.starts_with('(') && text.ends_with(')')) text = text.substr(1, text.size() - 2);
  if (!text.ends_with('j') && !text.ends_with('i')) return std::nullopt;
  text.pop_back();
  std::erase(text, ' ');
  std::size_t sign = text.find_last_of("+-");
  if (sign != std::string_view::npos && sign > 0 && (text[sign - 1] | 0x20) == 'e')
    sign = text.find_last_of("+-", sign - 1);
  if (sign == std::string_view::npos) sign = 0;
  const std::string real_text = sign == 0 ? "0" : text.substr(0, sign);
  const auto real = parse_number(real_text, mark);
  const auto imaginary = parse_number(text.substr(sign), mark);
  if (!real || !imaginary || is_missing(real_text) || is_missing(text)) return std::nullopt;
  return std::complex(*real, *imaginary);
}

cell_kind kind_of(std::string_view cell) {
  if (is_missing(cell)) return cell_kind::missing;
  if (parse_complex(cell, decimal_mark::point)) return cell_kind::number;
  if (cell.find(',') != std::string_view::npos && parse_complex(cell, decimal_mark::comma)) return cell_kind::number;
  if (is_timestamp(cell)) return cell_kind::timestamp;
  if (starts_with_error_value(cell) || starts_with_wide_digit(cell)) return cell_kind::garbled;
  const std::size_t digit = cell.find_first_not_of("+-.([{");
  return digit != std::string_view::npos && is_digit(cell[digit]) && !has_word(cell) ? cell_kind::garbled
                                                                                     : cell_kind::text;
}

}  // namespace sluice::io::detail
