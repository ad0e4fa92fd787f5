#pragma once

#include <charconv>
#include <complex>
#include <optional>
#include <string>
#include <string_view>

namespace sluice::io::detail {

/// With a `point` or a `comma`, the other of the two may group thousands.
enum class decimal_mark { either, point, comma };

/// NaN for an empty cell and for NA, null and the like.
std::optional<double> parse_number(std::string_view cell, decimal_mark mark);

/// Also understands `(1+2j)` and `1 + 2i`.
std::optional<std::complex<double>> parse_complex(std::string_view cell, decimal_mark mark);

/// The sign and the digits of a whole number, however it is grouped and whatever zeros follow its decimal mark.
std::string whole_digits(std::string_view cell, decimal_mark mark);

/// Such a number, if it is an `Integer`.
template <class Integer>
std::optional<Integer> parse_integer(std::string_view cell, decimal_mark mark) {
  const auto parse = [](std::string_view text) {
    Integer value = 0;
    const auto [end, problem] = std::from_chars(text.data(), text.data() + text.size(), value);
    return problem == std::errc() && end == text.data() + text.size() ? std::optional(value) : std::nullopt;
  };
  const std::optional<Integer> plain = parse(cell);
  return plain ? plain : parse(whole_digits(cell, mark));
}

enum class cell_kind {
  missing,
  number,
  timestamp,
  garbled,  // starts like a number and has no word in it, but is none
  text,
};

cell_kind kind_of(std::string_view cell);

}  // namespace sluice::io::detail
