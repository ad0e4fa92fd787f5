#pragma once

#include <doctest/doctest.h>

#include <chrono>
#include <random>
#include <span>
#include <string>
#include <vector>

#include "sluice/net/socket.hpp"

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
