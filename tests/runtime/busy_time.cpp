#include "runtime/control/busy_time.hpp"

#include <doctest/doctest.h>

#include <array>
#include <random>

TEST_CASE("busy time is the union of the intervals, though they come out of order") {
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    CAPTURE(seed);
    std::mt19937_64 random(seed);
    constexpr std::size_t intervals = 5000;
    std::vector<bool> busy(10 * intervals + 1000);
    sluice::detail::busy_time measured;
    for (std::size_t index = 0; index < intervals; ++index) {
      const std::size_t start = 10 * index + random() % 900;
      const std::size_t end = start + random() % (1 + 2 * seed);
      for (std::size_t at = start; at < end; ++at) busy[at] = true;
      measured.add(static_cast<double>(start), static_cast<double>(end));
    }
    CHECK(measured.seconds() == static_cast<double>(std::count(busy.begin(), busy.end(), true)));
  }
}

TEST_CASE("a wait for a shared device is nobody's time, and a slow call that met no other is its user's") {
  const auto seconds = [](const std::vector<std::array<double, 2>>& by_two_users_in_turn) {
    sluice::detail::shared_time device;
    for (std::size_t turn = 0; const auto& [start, end] : by_two_users_in_turn) device.add(turn++ % 2, start, end, 1);
    std::vector<double> all;
    device.divide([&](std::size_t, double own) { all.push_back(own); });
    return all;
  };
  CHECK(seconds({{0, 1}, {1, 11}, {2, 12}}) == std::vector<double>{2, 10});
  CHECK(seconds({{0, 100}, {100, 110}, {110, 111}}) == std::vector<double>{101, 10});
}
