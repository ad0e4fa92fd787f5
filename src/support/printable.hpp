#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace sluice {

/// `text` as one line of valid UTF-8 that cannot steer a terminal: control characters, direction overrides,
/// noncharacters and bytes that are not UTF-8 become `\xNN`. Applying it twice changes nothing more.
/// Past `max_characters` of `text`, the rest becomes an ellipsis.
std::string printable(std::string_view text, std::size_t max_characters = SIZE_MAX);

}  // namespace sluice
