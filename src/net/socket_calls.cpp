#include "net/socket_calls.hpp"

#include <netdb.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <memory>
#include <string>
#include <system_error>

#include "net/ending.hpp"
#include "net/parse_number.hpp"
#include "sluice/error.hpp"

namespace sluice::net::detail {
namespace {

constexpr auto connect_timeout = std::chrono::seconds(10);
constexpr int socket_flags = SOCK_NONBLOCK | SOCK_CLOEXEC;

using address_list = std::unique_ptr<addrinfo, decltype(&::freeaddrinfo)>;

address_list resolve(const url& where) {
  const auto& [host, port] = where.address;
  if (host.empty()) throw usage_error('\'' + to_string(where) + "' names no host");
  const addrinfo hints{.ai_flags = AI_NUMERICSERV,
                       .ai_socktype = where.protocol == protocol::udp ? SOCK_DGRAM : SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int status = ::getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &found); status != 0) {
    throw error("cannot find the host of " + to_string(where) + ": " + ::gai_strerror(status));
  }
  return {found, &::freeaddrinfo};
}

/// The socket for the first of the host's addresses on which `attempt` returns 0 rather than an error code.
/// IPv4 goes first, so that both ends agree on what a name like "localhost" means.
file_descriptor open_first(const url& where, std::string_view verb,
                           const std::function<int(const file_descriptor&, const addrinfo&)>& attempt) {
  const address_list candidates = resolve(where);
  int first_failure = 0;
  for (const int family : {AF_INET, AF_INET6}) {
    for (const addrinfo* candidate = candidates.get(); candidate != nullptr; candidate = candidate->ai_next) {
      if (candidate->ai_family != family) continue;
      file_descriptor socket(::socket(family, candidate->ai_socktype | socket_flags, 0));
      const int failure = socket ? attempt(socket, *candidate) : errno;
      if (failure == 0) return socket;
      if (failure == EADDRINUSE) throw_errno(verb, to_string(where), failure);  // senders would reach the other owner
      if (first_failure == 0) first_failure = failure;
    }
  }
  throw_errno(verb, to_string(where), first_failure);
}

/// Room for the kernel to describe one end of a socket.
struct socket_name {
  sockaddr_storage storage{};
  socklen_t size = sizeof storage;

  sockaddr* get() { return reinterpret_cast<sockaddr*>(&storage); }

  address to_address() {
    std::array<char, NI_MAXHOST> host{};
    std::array<char, NI_MAXSERV> port{};
    const int status =
        ::getnameinfo(get(), size, host.data(), host.size(), port.data(), port.size(), NI_NUMERICHOST | NI_NUMERICSERV);
    if (status != 0) throw error(std::string("cannot read a socket's address: ") + ::gai_strerror(status));
    return {host.data(), parse_number<std::uint16_t>(port.data()).value()};
  }
};

}  // namespace

void throw_errno(std::string_view verb, std::string_view object, int code) {
  throw error("cannot " + std::string(verb) + " " + std::string(object) + ": " + std::generic_category().message(code));
}

void prefer_option(const file_descriptor& socket, int level, int name, int value) {
  ::setsockopt(socket.get(), level, name, &value, sizeof value);
}

int take_error(const file_descriptor& socket) {
  int code = 0;
  socklen_t size = sizeof code;
  return ::getsockopt(socket.get(), SOL_SOCKET, SO_ERROR, &code, &size) == 0 ? code : errno;
}

file_descriptor bind_to(const url& where, const std::function<void(const file_descriptor&)>& prepare) {
  return open_first(where, "listen on", [&](const file_descriptor& socket, const addrinfo& local) {
    // Left to itself, [::] would listen on every IPv4 address as well.
    const int on = 1;
    if (local.ai_family == AF_INET6 && ::setsockopt(socket.get(), IPPROTO_IPV6, IPV6_V6ONLY, &on, sizeof on) != 0) {
      return errno;
    }
    const bool stream = local.ai_socktype == SOCK_STREAM;
    if (stream) prefer_option(socket, SOL_SOCKET, SO_REUSEADDR, 1);  // on UDP it would let two readers share a port
    if (prepare) prepare(socket);
    if (::bind(socket.get(), local.ai_addr, local.ai_addrlen) != 0) return errno;
    return stream && ::listen(socket.get(), SOMAXCONN) != 0 ? errno : 0;
  });
}

file_descriptor connect_to(const url& where, const std::stop_token& stop) {
  if (where.address.port == 0) throw usage_error("cannot connect to " + to_string(where) + ": name the peer's port");
  waiter sleeper;
  return open_first(where, "connect to", [&](const file_descriptor& socket, const addrinfo& peer) {
    if (::connect(socket.get(), peer.ai_addr, peer.ai_addrlen) == 0) return 0;
    if (errno != EINPROGRESS) return errno;
    const auto deadline = clock::now() + connect_timeout;
    while (!sleeper.wait(socket, POLLOUT, deadline, stop)) {
      if (stop.stop_requested()) throw cancelled();
      if (clock::now() >= deadline) return ETIMEDOUT;
    }
    return take_error(socket);
  });
}

file_descriptor accept_from(const file_descriptor& listener, address& peer) {
  socket_name name;
  file_descriptor client(::accept4(listener.get(), name.get(), &name.size, socket_flags));
  if (client) {
    peer = name.to_address();
  } else if (const int code = errno; code == EMFILE || code == ENFILE || code == ENOBUFS || code == ENOMEM) {
    // Any other failure is that of one client, which has gone.
    throw_errno("accept a client on", to_string({protocol::tcp_listen, local_address(listener)}), code);
  }
  return client;
}

address local_address(const file_descriptor& socket) {
  socket_name name;
  if (::getsockname(socket.get(), name.get(), &name.size) != 0) throw_errno("read", "a socket's address");
  return name.to_address();
}

}  // namespace sluice::net::detail
