#pragma once

// The system calls on sockets. Every socket made here is non-blocking.

#include <cerrno>
#include <cstdint>
#include <functional>
#include <stop_token>
#include <string_view>

#include "sluice/net/address.hpp"
#include "support/file_descriptor.hpp"

namespace sluice::net::detail {

/// Throws "cannot <verb> <object>: <cause>".
[[noreturn]] void throw_errno(std::string_view verb, std::string_view object, int code = errno);

/// True if the call that just failed only needs to be tried again.
inline bool try_again() { return errno == EAGAIN || errno == EINTR; }

/// Sets an option that the socket can work without, so a refusal is no error.
void prefer_option(const file_descriptor& socket, int level, int name, int value);

/// Takes the error that is pending on a socket; 0 if there is none.
int take_error(const file_descriptor& socket);

/// A socket bound to exactly this address, and listening unless it is UDP. `prepare` runs before anything can arrive.
file_descriptor bind_to(const url& where, const std::function<void(const file_descriptor&)>& prepare = {});

file_descriptor connect_to(const url& where, const std::stop_token& stop);

/// A client that is waiting on `listener`, whose address goes to `peer`; an empty descriptor if there is none.
file_descriptor accept_from(const file_descriptor& listener, address& peer);

address local_address(const file_descriptor& socket);

}  // namespace sluice::net::detail
