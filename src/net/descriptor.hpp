#pragma once

#include <cerrno>
#include <cstdint>
#include <functional>
#include <stop_token>
#include <string_view>
#include <utility>

#include "sluice/net/address.hpp"

namespace sluice::net::detail {

/// Owns a file descriptor. Every socket made here is non-blocking.
class descriptor {
 public:
  explicit descriptor(int number = -1) : number_(number) {}
  descriptor(descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  descriptor& operator=(descriptor other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~descriptor();

  [[nodiscard]] int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }

 private:
  int number_;
};

/// Throws "cannot <verb> <object>: <cause>".
[[noreturn]] void throw_errno(std::string_view verb, std::string_view object, int code = errno);

/// True if the call that just failed only needs to be tried again.
inline bool try_again() { return errno == EAGAIN || errno == EINTR; }

/// Sets an option that the socket can work without, so a refusal is no error.
void prefer_option(const descriptor& socket, int level, int name, int value);

/// Takes the error that is pending on a socket; 0 if there is none.
int take_error(const descriptor& socket);

/// A socket bound to exactly this address, and listening unless it is UDP. `prepare` runs before anything can arrive.
descriptor bind_to(const url& where, const std::function<void(const descriptor&)>& prepare = {});

descriptor connect_to(const url& where, const std::stop_token& stop);

/// A client that is waiting on `listener`, whose address goes to `peer`; an empty descriptor if there is none.
descriptor accept_from(const descriptor& listener, address& peer);

address local_address(const descriptor& socket);

}  // namespace sluice::net::detail
