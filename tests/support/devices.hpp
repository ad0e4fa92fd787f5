#pragma once

#include <cstdint>
#include <functional>
#include <random>
#include <string>
#include <vector>

#include "sluice/plan/schedule.hpp"

namespace test {

/// Whether this program was started with --gpu.
bool on_gpu();

/// The GPU with --gpu, otherwise a fresh simulated one.
sluice::device accelerator(std::uint64_t seed = 1);
/// That one, and without --gpu the CPU too.
std::vector<sluice::device> devices();

/// A device from those, with any chunk size that gives `items` at most a few hundred chunks, and any mode.
sluice::schedule random_schedule(std::mt19937_64& random, std::size_t items);
std::string describe(const sluice::schedule& how);

/// Calls `body` for `rounds` random schedules, and names the schedule in any failure.
void for_random_schedules(std::uint64_t seed, unsigned rounds, std::size_t items,
                          const std::function<void(const sluice::schedule&)>& body);

/// The message of the `sluice::error` that `body` throws, or nothing.
std::string error_from(const std::function<void()>& body);
bool contains(const std::string& text, const std::string& part);

/// Values from -1 to 1.
std::vector<float> noise(std::size_t count, std::uint64_t seed);
std::vector<std::int32_t> integers(std::size_t count, std::uint64_t seed, std::int32_t below = 1000);

}  // namespace test
