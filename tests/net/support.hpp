#pragma once

#include <arpa/inet.h>
#include <doctest/doctest.h>
#include <sys/socket.h>

#include <algorithm>
#include <chrono>
#include <random>
#include <span>
#include <string>
#include <vector>

#include "sluice/net/socket.hpp"
#include "support/file_descriptor.hpp"

namespace net_test {

using namespace std::chrono_literals;
using namespace sluice::net;
using bytes = std::vector<std::byte>;

inline constexpr auto never = sluice::source::time_point::max();
inline constexpr auto at_once = sluice::source::time_point::min();

inline url loopback(protocol kind, std::uint16_t port = 0) { return {kind, {"127.0.0.1", port}}; }

/// 127.0.0.1, and ::1 where the machine has it.
inline std::vector<std::string> loopback_hosts() {
  try {
    (void)open_source({protocol::udp, {"::1", 0}});
    return {"127.0.0.1", "::1"};
  } catch (const sluice::error& refusal) {
    MESSAGE("IPv6 is not tested: ", std::string(refusal.what()));
    return {"127.0.0.1"};
  }
}

inline bytes noise(std::size_t size, std::uint64_t seed) {
  std::mt19937 random(seed);
  bytes result(size);
  for (std::byte& each : result) each = static_cast<std::byte>(random());
  return result;
}

inline void append(bytes& to, std::span<const std::byte> more) { to.insert(to.end(), more.begin(), more.end()); }

inline void send_to(const sluice::file_descriptor& sender, std::uint16_t port, const bytes& datagram) {
  const sockaddr_in to{.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
  const auto* const name = reinterpret_cast<const sockaddr*>(&to);
  REQUIRE(::sendto(sender.get(), datagram.data(), datagram.size(), 0, name, sizeof to) == std::ssize(datagram));
}

/// Each extent as its position and its count.
using places = std::vector<std::pair<std::uint64_t, std::uint64_t>>;

inline places places_of(const std::vector<sluice::extent>& extents) {
  places all;
  for (const auto& [position, count] : extents) all.emplace_back(position, count);
  return all;
}

inline bool has_notice(const std::vector<std::string>& notices, std::string_view text) {
  return std::ranges::any_of(notices, [&](const std::string& each) { return each.find(text) != std::string::npos; });
}

/// Reads until the end, or until there are `limit` bytes.
inline bytes read_all(sluice::source& from, std::size_t buffer_bytes = 100'000, std::size_t limit = SIZE_MAX) {
  const auto deadline = std::chrono::steady_clock::now() + 60s;
  bytes result;
  bytes buffer(buffer_bytes);
  while (result.size() < limit) {
    const auto count = from.read(buffer, deadline, {});
    if (!count) break;
    if (*count == 0) FAIL("the source neither delivered nor ended");
    append(result, std::span(buffer).first(*count));
  }
  return result;
}

}  // namespace net_test
