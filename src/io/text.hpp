#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "support/text.hpp"

namespace sluice::io::detail {

constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }

std::string lower_case(std::string_view text);

/// The last extension of a path, with its dot, in lower case.
std::string extension_of(std::string_view path);

/// For messages: `text` in quotes, cut short if it is long.
std::string excerpt(std::string_view text);

/// For messages: the first few of `names` as excerpts, with commas between.
std::string listed(const std::vector<std::string>& names);

/// The shortest decimal that reads back as `value`.
std::string decimal(double value);

}  // namespace sluice::io::detail
