#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "sluice/net/socket.hpp"

namespace sluice::net::detail {

inline constexpr std::size_t most_stretch_bytes = std::size_t{1} << 30U;

/// One datagram, from a socket or a capture, taken apart by its layout.
struct datagram {
  /// Null if it fits the layout, and otherwise the counter of those that are discarded for the same reason.
  std::uint64_t counters::* rejected_as = nullptr;
  std::uint64_t number = 0;
  std::uint32_t part = 0;
  std::uint32_t port = 0;  ///< Which of the source's ports it came on.
  std::span<const std::byte> payload;

  // Only a layout without numbers needs the rest.
  std::string_view sender;             ///< Its address, as bytes.
  std::chrono::microseconds stamp{0};  ///< When the kernel got it.
  std::uint64_t drops_before = 0;      ///< How many of the port's datagrams the kernel had dropped by then.
};

/// The payload's length in a datagram of that size; 0 if there is no room for one.
inline std::size_t payload_bytes_in(const packet_layout& layout, std::size_t datagram_bytes) {
  return datagram_bytes - std::min(datagram_bytes, layout.header_bytes + layout.trailer_bytes);
}

/// Reads the numbers of the datagram `bytes`, whose payload may have been received apart from them at `payload`.
datagram take_apart(const source_options& options, std::span<const std::byte> bytes,
                    const std::byte* payload = nullptr);

/// Throws `usage_error` for options that no stream of datagrams could follow.
void validate(const source_options& options);

}  // namespace sluice::net::detail
