#include "support/devices.hpp"

#include <doctest/doctest.h>

#include <array>
#include <cmath>

#include "sluice/device/simulator.hpp"
#include "sluice/error.hpp"

namespace test {

sluice::device accelerator(std::uint64_t seed) {
  return on_gpu() ? sluice::device::cuda() : sluice::simulator({.seed = seed, .copy_engines = seed % 4 == 0 ? 1 : 2});
}

std::vector<sluice::device> devices() {
  if (on_gpu()) return {accelerator()};
  return {sluice::device::cpu(), accelerator()};
}

sluice::schedule random_schedule(std::mt19937_64& random, std::size_t items) {
  using sluice::mode;
  constexpr std::array modes{mode::automatic, mode::streams, mode::graph, mode::mapped};
  const double most = static_cast<double>(items) + 2;
  const double chunk =
      std::exp(std::uniform_real_distribution(std::log(std::max(1.0, most / 200)), std::log(most))(random));
  return {.device = !on_gpu() && random() % 4 == 0 ? sluice::device::cpu() : accelerator(random()),
          .chunk = std::max<std::size_t>(1, static_cast<std::size_t>(chunk)),
          .streams = 1 + random() % (random() % 4 == 0 ? 32 : 4),
          .mode = modes[random() % modes.size()],
          .threads = 1 + random() % 3};
}

std::string describe(const sluice::schedule& how) {
  return how.device.name() + ", chunk " + std::to_string(how.chunk.value_or(0)) + ", streams " +
         std::to_string(how.streams.value_or(0)) + ", threads " + std::to_string(how.threads.value_or(0)) + ", mode " +
         std::string(to_string(how.mode));
}

void for_random_schedules(std::uint64_t seed, unsigned rounds, std::size_t items,
                          const std::function<void(const sluice::schedule&)>& body) {
  std::mt19937_64 random(seed);
  for (unsigned round = 0; round < rounds; ++round) {
    const sluice::schedule how = random_schedule(random, items);
    INFO("seed ", seed, ", round ", round, ": ", describe(how));
    CHECK_NOTHROW(body(how));
  }
}

std::string error_from(const std::function<void()>& body) {
  try {
    body();
  } catch (const sluice::error& thrown) {
    return thrown.what();
  }
  return {};
}

bool contains(const std::string& text, const std::string& part) { return text.find(part) != std::string::npos; }

std::vector<float> noise(std::size_t count, std::uint64_t seed) {
  std::mt19937_64 random(seed);
  std::vector<float> values(count);
  for (float& value : values) value = std::uniform_real_distribution<float>(-1, 1)(random);
  return values;
}

std::vector<std::int32_t> integers(std::size_t count, std::uint64_t seed, std::int32_t below) {
  std::mt19937_64 random(seed);
  std::vector<std::int32_t> values(count);
  for (std::int32_t& value : values) value = static_cast<std::int32_t>(random() % below);
  return values;
}

}  // namespace test
