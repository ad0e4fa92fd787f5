#pragma once

#include "sluice/net/socket.hpp"
#include "sluice/net/tcp.hpp"

namespace sluice::net::detail {

/// With `tcp-listen`, the result serves one direction only: whichever is used first accepts the peer.
std::unique_ptr<tcp_connection> open_tcp(const url& where, std::optional<std::chrono::nanoseconds> idle,
                                         const std::stop_token& stop);
std::unique_ptr<socket_source> open_udp_source(const std::vector<url>& where, const source_options& options);
std::unique_ptr<socket_source> open_capture_source(std::unique_ptr<source> file, const std::string& name,
                                                   const std::vector<std::uint16_t>& ports,
                                                   const source_options& options);
std::unique_ptr<socket_sink> open_udp_sink(const url& where, const sink_options& options);

}  // namespace sluice::net::detail
