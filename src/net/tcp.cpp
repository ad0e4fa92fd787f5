#include "sluice/net/tcp.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <algorithm>
#include <atomic>

#include "net/ending.hpp"
#include "net/open.hpp"

namespace sluice::net {
namespace detail {
namespace {

class connection final : public tcp_connection {
 public:
  /// `socket` is connected to `where`, or is still listening if that is a `tcp-listen` address.
  connection(file_descriptor socket, const url& where, std::optional<std::chrono::nanoseconds> idle)
      : socket_(std::move(socket)),
        listening_(where.protocol == protocol::tcp_listen),
        name_(to_string(where)),
        port_(local_address(socket_).port),
        ending_(idle) {
    if (!listening_) start_sending_promptly();
  }

  std::optional<std::size_t> read(std::span<std::byte> into, time_point deadline,
                                  const std::stop_token& stop) override {
    while (bytes_to_end_ != 0U) {
      if (into.empty() || stop.stop_requested()) return 0;
      if (!bytes_to_end_ && ending_.requested()) {
        bytes_to_end_ = connected() ? queued_bytes() : 0;
      } else if (const std::size_t count = connected() ? receive(into) : 0; count > 0) {
        return count;
      } else if (const auto now = clock::now(); bytes_to_end_ || ending_.silent(now)) {
        bytes_to_end_ = 0;
      } else if (now >= deadline) {
        return 0;
      } else {
        ending_.wait(socket_, deadline, stop);
      }
    }
    return std::nullopt;
  }

  void write(std::span<const std::byte> bytes, const std::stop_token& stop) override {
    wait_for_peer(stop);
    while (!bytes.empty()) {
      if (const ssize_t sent = ::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL); sent >= 0) {
        bytes = bytes.subspan(sent);
      } else if (try_again()) {
        writer_.wait_or_cancel(socket_, POLLOUT, stop);
      } else {
        throw_errno("write to", name_);
      }
    }
  }

  void close(const std::stop_token& stop) override {
    wait_for_peer(stop);
    // Destroying a socket with unread input resets it and discards unsent output, so wait until there is none.
    prefer_option(socket_, IPPROTO_TCP, TCP_NOTSENT_LOWAT, 1);
    writer_.wait_or_cancel(socket_, POLLOUT, stop);
    if (const int code = take_error(socket_); code != 0) throw_errno("write to", name_, code);
    ::shutdown(socket_.get(), SHUT_WR);  // fails only if the connection is over already
  }

  void end() noexcept override { ending_.request(); }
  [[nodiscard]] std::uint16_t port() const override { return port_; }
  [[nodiscard]] net::counters counters() const override { return {.bytes = bytes_read_}; }

 private:
  void start_sending_promptly() { prefer_option(socket_, IPPROTO_TCP, TCP_NODELAY, 1); }

  /// Accepts the peer if one is due and waiting, which closes the listening socket.
  bool connected() {
    if (!listening_) return true;
    address peer;
    file_descriptor client = accept_from(socket_, peer);
    if (!client) return false;
    socket_ = std::move(client);
    listening_ = false;
    start_sending_promptly();
    ending_.heard(clock::now());
    return true;
  }

  void wait_for_peer(const std::stop_token& stop) {
    while (!connected()) writer_.wait_or_cancel(socket_, POLLIN, stop);
  }

  [[nodiscard]] std::size_t queued_bytes() const {
    int count = 0;
    if (::ioctl(socket_.get(), FIONREAD, &count) != 0) throw_errno("read from", name_);
    return count;
  }

  /// Takes what is there, without waiting.
  std::size_t receive(std::span<std::byte> into) {
    const std::size_t wanted = std::min(into.size(), bytes_to_end_.value_or(into.size()));
    const ssize_t count = ::recv(socket_.get(), into.data(), wanted, 0);
    if (count < 0 && !try_again()) throw_errno("read from", name_);
    if (count == 0) bytes_to_end_ = 0;
    if (count <= 0) return 0;
    if (bytes_to_end_) *bytes_to_end_ -= count;
    bytes_read_ += count;
    ending_.heard(clock::now());
    return count;
  }

  file_descriptor socket_;
  bool listening_;
  std::string name_;
  std::uint16_t port_;
  ending ending_;
  waiter writer_;
  std::optional<std::size_t> bytes_to_end_;  // set once the end is decided, so a fast sender cannot put it off
  std::atomic<std::uint64_t> bytes_read_ = 0;
};

}  // namespace

std::unique_ptr<tcp_connection> open_tcp(const url& where, std::optional<std::chrono::nanoseconds> idle,
                                         const std::stop_token& stop) {
  return std::make_unique<connection>(where.protocol == protocol::tcp ? connect_to(where, stop) : bind_to(where), where,
                                      idle);
}

}  // namespace detail

std::unique_ptr<tcp_connection> connect(const address& peer, const std::stop_token& stop) {
  return detail::open_tcp({protocol::tcp, peer}, std::nullopt, stop);
}

struct tcp_listener::state {
  file_descriptor socket;
  sluice::waiter waiter;
};

tcp_listener::tcp_listener(const address& local) : state_(new state{detail::bind_to({protocol::tcp_listen, local})}) {}

tcp_listener::~tcp_listener() = default;

std::uint16_t tcp_listener::port() const { return detail::local_address(state_->socket).port; }

std::unique_ptr<tcp_connection> tcp_listener::accept(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    url peer{protocol::tcp};
    if (auto client = detail::accept_from(state_->socket, peer.address)) {
      return std::make_unique<detail::connection>(std::move(client), peer, std::nullopt);
    }
    state_->waiter.wait(state_->socket, POLLIN, detail::clock::time_point::max(), stop);
  }
  return nullptr;
}

}  // namespace sluice::net
