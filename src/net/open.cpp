#include "net/open.hpp"

#include "net/sequence.hpp"

namespace sluice::net {
namespace {

void check_layout(const url& where, const packet_layout& layout) {
  if (where.protocol != protocol::udp && (layout.header_bytes != 0 || layout.sequence)) {
    throw usage_error(to_string(where) + " has no datagrams: a header or a sequence number needs udp://");
  }
  detail::validate(layout);
}

}  // namespace

std::unique_ptr<socket_source> open_source(const url& where, const source_options& options,
                                           const std::stop_token& stop) {
  check_layout(where, options.layout);
  if (options.idle && options.idle->count() <= 0) throw usage_error("the idle time must be longer than zero");
  if (where.protocol == protocol::udp) return detail::open_udp_source(where, options);
  if (options.count) throw usage_error(to_string(where) + " has no datagrams: a count needs udp://");
  return detail::open_tcp(where, options.idle, stop);
}

std::unique_ptr<socket_sink> open_sink(const url& where, const sink_options& options, const std::stop_token& stop) {
  check_layout(where, options.layout);
  if (where.protocol == protocol::udp) return detail::open_udp_sink(where, options);
  return detail::open_tcp(where, std::nullopt, stop);
}

}  // namespace sluice::net
