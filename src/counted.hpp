#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace sluice {

/// For messages: "1 byte", "3 bytes".
inline std::string counted(std::uint64_t count, std::string_view noun) {
  return std::to_string(count).append(" ").append(noun).append(count == 1 ? "" : "s");
}

}  // namespace sluice
