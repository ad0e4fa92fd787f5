#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace sluice::plot::detail {

/// `text` as valid UTF-8, with U+FFFD for each bad byte, control code or noncharacter.
/// If it has more than `max_characters`, the rest becomes an ellipsis.
std::string printable(std::string_view text, std::size_t max_characters);

}  // namespace sluice::plot::detail
