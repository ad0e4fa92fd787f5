#include "net/open.hpp"

#include <algorithm>
#include <cstring>

#include "net/datagram.hpp"
#include "net/sequence.hpp"

namespace sluice::net {
namespace {

void check_layout(const url& where, const packet_layout& layout) {
  if (where.protocol != protocol::udp &&
      (layout.header_bytes + layout.trailer_bytes != 0 || layout.is_numbered() || layout.part)) {
    throw usage_error(to_string(where) + " has no datagrams: a header, a sequence number or a part needs udp://");
  }
  detail::validate(layout);
}

}  // namespace

std::unique_ptr<socket_source> open_source(const url& where, const source_options& options,
                                           const std::stop_token& stop) {
  return open_ports({where}, options, stop);
}

std::unique_ptr<socket_source> open_ports(const std::vector<url>& where, const source_options& options,
                                          const std::stop_token& stop) {
  if (where.empty() || where.size() > most_ports) {
    throw usage_error("a source has 1 to " + std::to_string(most_ports) + " ports, not " +
                      std::to_string(where.size()));
  }
  for (const url& each : where) {
    check_layout(each, options.layout);
    if (where.size() > 1 && !options.layout.is_numbered()) {
      throw usage_error(
          "several ports are one stream only if they are udp:// with a sequence number; say where that is");
    }
  }
  detail::validate(options);
  if (options.idle && options.idle->count() <= 0) throw usage_error("the idle time must be longer than zero");
  if (where.front().protocol == protocol::udp) return detail::open_udp_source(where, options);
  if (options.count) throw usage_error(to_string(where.front()) + " has no datagrams: a count needs udp://");
  return detail::open_tcp(where.front(), options.idle, stop);
}

std::unique_ptr<socket_sink> open_sink(const url& where, const sink_options& options, const std::stop_token& stop) {
  check_layout(where, options.layout);
  if (where.protocol == protocol::udp) return detail::open_udp_sink(where, options);
  return detail::open_tcp(where, std::nullopt, stop);
}

std::unique_ptr<socket_source> open_capture(std::unique_ptr<source> file, const std::string& name,
                                            const std::vector<std::uint16_t>& ports, const source_options& options) {
  if (!file) throw usage_error("a capture needs a file to read");
  detail::validate(options);
  if (ports.size() > 1 && !options.layout.is_numbered()) {
    throw usage_error("several ports are one stream only with a sequence number; say where that is");
  }
#ifdef SLUICE_HAS_PCAP
  return detail::open_capture_source(std::move(file), name, ports, options);
#else
  throw error(name + ": is a packet capture, and this sluice was built without libpcap");
#endif
}

bool is_capture(std::span<const std::byte> start) {
  if (start.size() < 4) return false;
  const auto starts_with = [&](std::string magic) {
    if (std::memcmp(start.data(), magic.data(), 4) == 0) return true;
    std::ranges::reverse(magic);
    return std::memcmp(start.data(), magic.data(), 4) == 0;
  };
  // pcap with times in microseconds and in nanoseconds, in either byte order, and pcapng.
  return starts_with("\xA1\xB2\xC3\xD4") || starts_with("\xA1\xB2\x3C\x4D") || starts_with("\n\r\r\n");
}

}  // namespace sluice::net
