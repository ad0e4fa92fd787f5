#pragma once

#include <string>
#include <string_view>

namespace sluice::io {

/// `text` as one line of valid UTF-8 that cannot steer a terminal: control characters, direction overrides and bytes
/// that are not UTF-8 become `\xNN`. Applying it twice changes nothing more.
std::string printable(std::string_view text);

}  // namespace sluice::io
