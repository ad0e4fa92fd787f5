// sluice's socket sources against bare receive loops. The sender is the same for both.
#include <arpa/inet.h>
#include <sys/socket.h>

#include <future>

#include "groups/groups.hpp"
#include "harness/files.hpp"
#include "sluice/net/socket.hpp"
#include "work/values.hpp"

namespace bench {
namespace {

namespace net = sluice::net;

constexpr std::chrono::seconds patience(5);

/// Each of its calls gives up after `patience`.
class loopback_socket : public descriptor {
 public:
  explicit loopback_socket(int type)
      : descriptor(checked(::socket(AF_INET, type | SOCK_CLOEXEC, 0), "opening a socket")) {
    const timeval limit{.tv_sec = patience.count()};
    for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO}) {
      checked(::setsockopt(get(), SOL_SOCKET, option, &limit, sizeof limit), "setting a timeout");
    }
  }

  [[nodiscard]] std::uint16_t bind_any_port() const {
    sockaddr_in local = address_of(0);
    socklen_t size = sizeof local;
    checked(::bind(get(), reinterpret_cast<sockaddr*>(&local), size), "binding");
    checked(::getsockname(get(), reinterpret_cast<sockaddr*>(&local), &size), "asking for a port");
    return ntohs(local.sin_port);
  }

  void connect(std::uint16_t port) const {
    const sockaddr_in peer = address_of(port);
    checked(::connect(get(), reinterpret_cast<const sockaddr*>(&peer), sizeof peer), "connecting");
  }

  void send(std::span<const std::byte> bytes) const {
    while (!bytes.empty()) {
      bytes = bytes.subspan(checked(::send(get(), bytes.data(), bytes.size(), MSG_NOSIGNAL), "sending"));
    }
  }

 private:
  static sockaddr_in address_of(std::uint16_t port) {
    return {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
  }
};

/// Receives some bytes into a buffer, and returns how many. Zero is the end.
using receiver = std::function<std::size_t(std::span<std::byte>)>;

void receive_all(const receiver& receive, std::span<std::byte> into) {
  while (!into.empty()) {
    const std::size_t count = receive(into.first(std::min(into.size(), MiB)));
    require(count != 0, "the stream ended early");
    into = into.subspan(count);
  }
}

std::unique_ptr<net::socket_source> listen_by_sluice(net::protocol protocol) {
  return net::open_source({protocol, {"127.0.0.1", 0}}, {.idle = patience});
}

receiver reading(sluice::source& from) {
  return
      [&from](std::span<std::byte> into) { return from.read(into, sluice::source::time_point::max(), {}).value_or(0); };
}

struct transfer {
  transfer(arena from, std::size_t bytes)
      : sent(fill_with(from.take<std::byte>(bytes), noise_byte)), received(from.take<std::byte>(bytes)) {}

  std::span<std::byte> sent;
  std::span<std::byte> received;
};

/// Each `turn` moves all of the data, and returns the seconds that count.
void race_receivers(workbench& bench, const transfer& data, const std::function<double()>& bare_turn,
                    const std::function<double()>& sluice_turn) {
  const auto entry = [&](const char* name, const std::function<double()>& turn) {
    return contender{name, "GB/s", [&] {
                       double seconds = 0;
                       seconds_of([&] { seconds = turn(); }, expect_copy(data.sent, data.received));
                       return std::vector{1e-9 * static_cast<double>(data.sent.size()) / seconds};
                     }};
  };
  const auto [bare, ours] = bench.race(bench.rounds(), entry("bare loop", bare_turn), entry("sluice", sluice_turn));
  bench.compare("sluice / bare loop", ours / bare, {at_least(0.8)});
}

double stream_through(const loopback_socket& sender, const receiver& receive, const transfer& data) {
  return seconds_of([&] {
    auto sending = std::async(std::launch::async, [&] { sender.send(data.sent); });
    receive_all(receive, data.received);
    sending.get();
  });
}

constexpr std::size_t datagram_bytes = KiB;
constexpr std::size_t burst_datagrams = 64;  // They fit the smallest usual receive buffer.

/// A sender on loopback is slower than any receiver, so it sends in bursts and only their receiving is timed.
double burst_through(std::uint16_t port, const receiver& receive, const transfer& data) {
  constexpr std::size_t burst_bytes = burst_datagrams * datagram_bytes;
  const loopback_socket sender(SOCK_DGRAM);
  sender.connect(port);
  double seconds = 0;
  for (std::size_t burst = 0; burst < data.sent.size(); burst += burst_bytes) {
    for (std::size_t at = 0; at < burst_bytes; at += datagram_bytes) {
      sender.send(data.sent.subspan(burst + at, datagram_bytes));
    }
    seconds += seconds_of([&] { receive_all(receive, data.received.subspan(burst, burst_bytes)); });
  }
  return seconds;
}

std::size_t receive_datagrams(const descriptor& socket, std::span<std::byte> into) {
  std::array<iovec, burst_datagrams> places{};
  std::array<mmsghdr, burst_datagrams> messages{};
  const std::size_t count = std::min(burst_datagrams, into.size() / datagram_bytes);
  for (std::size_t index = 0; index < count; ++index) {
    places[index] = {into.data() + index * datagram_bytes, datagram_bytes};
    messages[index].msg_hdr.msg_iov = &places[index];
    messages[index].msg_hdr.msg_iovlen = 1;
  }
  return datagram_bytes * checked(::recvmmsg(socket.get(), messages.data(), count, 0, nullptr), "receiving");
}

}  // namespace

void tcp_on_loopback(workbench& bench) {
  const transfer data(bench.pageable(), bench.scaled(128 * MiB));
  const auto bare = [&] {
    const loopback_socket listener(SOCK_STREAM);
    const loopback_socket sender(SOCK_STREAM);
    const std::uint16_t port = listener.bind_any_port();
    checked(::listen(listener.get(), 1), "listening");
    sender.connect(port);
    const descriptor peer(checked(::accept(listener.get(), nullptr, nullptr), "accepting"));
    const auto receive = [&](std::span<std::byte> into) {
      return checked(::recv(peer.get(), into.data(), into.size(), 0), "receiving");
    };
    return stream_through(sender, receive, data);
  };
  const auto ours = [&] {
    const auto source = listen_by_sluice(net::protocol::tcp_listen);
    const loopback_socket sender(SOCK_STREAM);
    sender.connect(source->port());
    return stream_through(sender, reading(*source), data);
  };
  race_receivers(bench, data, bare, ours);
}

void udp_on_loopback(workbench& bench) {
  const transfer data(bench.pageable(), bench.scaled(128) * burst_datagrams * datagram_bytes);
  const auto bare = [&] {
    const loopback_socket socket(SOCK_DGRAM);
    const auto receive = [&](std::span<std::byte> into) { return receive_datagrams(socket, into); };
    return burst_through(socket.bind_any_port(), receive, data);
  };
  const auto ours = [&] {
    const auto source = listen_by_sluice(net::protocol::udp);
    return burst_through(source->port(), reading(*source), data);
  };
  race_receivers(bench, data, bare, ours);
}

}  // namespace bench
