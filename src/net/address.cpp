#include "sluice/net/address.hpp"

#include "net/parse_number.hpp"
#include "sluice/error.hpp"

namespace sluice::net {
namespace {

std::string_view prefix(protocol kind) {
  if (kind == protocol::udp) return "udp://";
  return kind == protocol::tcp ? "tcp://" : "tcp-listen://";
}

address parse_address(std::string_view text, std::string_view whole_url) {
  const auto refusal = [&](const char* reason) { return usage_error('\'' + std::string(whole_url) + "' " + reason); };
  const std::size_t colon = text.rfind(':');
  if (colon == std::string_view::npos || text.ends_with(']')) throw refusal("has no port: write HOST:PORT");
  const auto port = detail::parse_number<std::uint16_t>(text.substr(colon + 1));
  if (!port) throw refusal("needs a port from 0 to 65535");

  std::string_view host = text.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) {
    host = host.substr(1, host.size() - 2);
  } else if (host.find_first_of(":[]") != std::string_view::npos) {
    throw refusal("needs brackets around an IPv6 host, as in [::1]:5000");
  }
  if (host.empty()) throw refusal("names no host: write 127.0.0.1 for this machine, or 0.0.0.0 to listen everywhere");
  return {std::string(host), *port};
}

}  // namespace

std::optional<url> parse_url(std::string_view text) {
  for (const protocol kind : {protocol::tcp, protocol::tcp_listen, protocol::udp}) {
    if (text.starts_with(prefix(kind))) return url{kind, parse_address(text.substr(prefix(kind).size()), text)};
  }
  return std::nullopt;
}

std::string to_string(const url& where) {
  const auto& [host, port] = where.address;
  const bool ipv6 = host.find(':') != std::string::npos;
  return std::string(prefix(where.protocol)) + (ipv6 ? '[' + host + "]" : host) + ":" + std::to_string(port);
}

}  // namespace sluice::net
