#pragma once

#include <cstdint>
#include <memory>
#include <stop_token>

#include "sluice/net/socket.hpp"

namespace sluice::net {

/// Both directions of a TCP connection. One thread may read while another writes. Small writes leave at once.
class tcp_connection : public socket_source, public socket_sink {
 public:
  [[nodiscard]] std::uint16_t port() const override = 0;
};

/// Tries each address of the host for up to ten seconds. Throws `cancelled` once `stop` is requested.
[[nodiscard]] std::unique_ptr<tcp_connection> connect(const address& peer, const std::stop_token& stop = {});

/// Listens on one address, from construction to destruction. Its connections may outlive it.
class tcp_listener {
 public:
  explicit tcp_listener(const address& local);
  ~tcp_listener();

  [[nodiscard]] std::uint16_t port() const;

  /// Waits for the next client; returns null once `stop` is requested. One thread calls it at a time.
  [[nodiscard]] std::unique_ptr<tcp_connection> accept(const std::stop_token& stop);

 private:
  struct state;
  std::unique_ptr<state> state_;
};

}  // namespace sluice::net
