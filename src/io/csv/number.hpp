#pragma once

#include <charconv>
#include <complex>
#include <optional>
#include <string_view>

namespace sluice::io::detail {

/// With a `point` or a `comma`, the other of the two may group thousands.
enum class decimal_mark { either, point, comma };

/// NaN for an empty cell and for NA, null and the like.
std::optional<double> parse_number(std::string_view cell, decimal_mark mark);

/// Also understands `(1+2j)` and `1 + 2i`.
std::optional<std::complex<double>> parse_complex(std::string_view cell, decimal_mark mark);

/// A cell of digits with at most a sign, if it is an `Integer`.
template <class Integer>
std::optional<Integer> parse_integer(std::string_view cell) {
  if (cell.starts_with('+') && !cell.starts_with("+-")) cell.remove_prefix(1);
  Integer value = 0;
  const auto [end, problem] = std::from_chars(cell.data(), cell.data() + cell.size(), value);
  return problem == std::errc() && end == cell.data() + cell.size() ? std::optional(value) : std::nullopt;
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
