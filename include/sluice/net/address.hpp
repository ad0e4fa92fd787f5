#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace sluice::net {

inline constexpr std::size_t most_ports = 256;

struct address {
  std::string host;        ///< A name, or a numeric IPv4 or IPv6 address without brackets. Never empty.
  std::uint16_t port = 0;  ///< When listening, 0 takes any free port.
};

enum class protocol { tcp, tcp_listen, udp };

struct url {
  net::protocol protocol;
  net::address address;
};

/// Parses `tcp://HOST:PORT`, `tcp-listen://HOST:PORT` or `udp://HOST:PORT`, with an IPv6 host in brackets.
/// Returns `std::nullopt` for text with none of these prefixes, and throws `usage_error` if the rest is malformed.
[[nodiscard]] std::optional<url> parse_url(std::string_view text);

/// Like `parse_url`, but it also takes `udp://HOST:FIRST-LAST`, and gives a URL for each port. The result is empty for
/// text with none of the prefixes.
[[nodiscard]] std::vector<url> parse_urls(std::string_view text);

/// Parses `PORT` or `FIRST-LAST`, or throws `usage_error`. A range has at most `most_ports`.
[[nodiscard]] std::vector<std::uint16_t> parse_ports(std::string_view text);

[[nodiscard]] std::string to_string(const url& where);

}  // namespace sluice::net
