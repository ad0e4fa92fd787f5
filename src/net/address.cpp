#include "sluice/net/address.hpp"

#include <numeric>

#include "net/parse_number.hpp"
#include "sluice/error.hpp"

namespace sluice::net {
namespace {

std::string_view prefix(protocol kind) {
  if (kind == protocol::udp) return "udp://";
  return kind == protocol::tcp ? "tcp://" : "tcp-listen://";
}

constexpr const char* ports_wanted = "needs a port from 0 to 65535, or for udp:// up to 256 of them as FIRST-LAST";

/// Empty if the text is no port and no range.
std::vector<std::uint16_t> ports_in(std::string_view text) {
  const std::size_t dash = text.find('-');
  const auto first = detail::parse_number<std::uint16_t>(text.substr(0, dash));
  if (first && dash == std::string_view::npos) return {*first};
  const auto last = detail::parse_number<std::uint16_t>(text.substr(dash + 1));
  if (!first || !last || *first == 0 || *last < *first || *last >= *first + most_ports) return {};
  std::vector<std::uint16_t> ports(*last - *first + 1);
  std::iota(ports.begin(), ports.end(), *first);
  return ports;
}

std::vector<url> parse_addresses(protocol kind, std::string_view whole_url) {
  const auto refusal = [&](const char* reason) { return usage_error('\'' + std::string(whole_url) + "' " + reason); };
  const std::string_view text = whole_url.substr(prefix(kind).size());
  const std::size_t colon = text.rfind(':');
  if (colon == std::string_view::npos || text.ends_with(']')) throw refusal("has no port: write HOST:PORT");
  const std::vector<std::uint16_t> ports = ports_in(text.substr(colon + 1));
  if (ports.empty() || (ports.size() > 1 && kind != protocol::udp)) throw refusal(ports_wanted);

  std::string_view host = text.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) {
    host = host.substr(1, host.size() - 2);
  } else if (host.find_first_of(":[]") != std::string_view::npos) {
    throw refusal("needs brackets around an IPv6 host, as in [::1]:5000");
  }
  if (host.empty()) throw refusal("names no host: write 127.0.0.1 for this machine, or 0.0.0.0 to listen everywhere");
  std::vector<url> all;
  all.reserve(ports.size());
  for (const std::uint16_t port : ports) all.push_back({kind, {std::string(host), port}});
  return all;
}

}  // namespace

std::vector<url> parse_urls(std::string_view text) {
  for (const protocol kind : {protocol::tcp, protocol::tcp_listen, protocol::udp}) {
    if (text.starts_with(prefix(kind))) return parse_addresses(kind, text);
  }
  return {};
}

std::optional<url> parse_url(std::string_view text) {
  const std::vector<url> all = parse_urls(text);
  if (all.size() > 1) throw usage_error('\'' + std::string(text) + "' is a range of ports, where one port is needed");
  return all.empty() ? std::nullopt : std::optional(all.front());
}

std::vector<std::uint16_t> parse_ports(std::string_view text) {
  std::vector<std::uint16_t> ports = ports_in(text);
  if (ports.empty()) throw usage_error('\'' + std::string(text) + "' " + ports_wanted);
  return ports;
}

std::string to_string(const url& where) {
  const auto& [host, port] = where.address;
  const bool ipv6 = host.find(':') != std::string::npos;
  return std::string(prefix(where.protocol)) + (ipv6 ? '[' + host + "]" : host) + ":" + std::to_string(port);
}

}  // namespace sluice::net
