#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "io/bytes/input.hpp"
#include "support/extensions.hpp"
#include "support/text.hpp"

namespace sluice::io::detail {

constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }

/// For messages: `text` in quotes, cut short if it is long.
std::string excerpt(std::string_view text);

/// For messages: the first few of `names` as excerpts, with commas between.
std::string listed(const std::vector<std::string>& names);

/// For messages: `(2, 3)`.
std::string spelled(const std::vector<std::uint64_t>& shape);

/// The index of the part called `wanted`, or of the only part if none is.
std::size_t pick(const origin& from, const std::vector<std::string>& parts, const std::string& wanted,
                 const char* noun);

/// Drops a byte-order mark and turns UTF-16 into UTF-8. Other bytes pass as they are.
input_ptr as_utf8(input_ptr text);

}  // namespace sluice::io::detail
