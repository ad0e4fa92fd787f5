#pragma once

#include <sluice/sluice.hpp>

#include "support/devices.hpp"

namespace test {

/// What `second` says to a checkpoint of `first`, which is nothing if it resumes. Each has one input of floats.
inline std::string refusal_of(const sluice::any_pipeline& first, const sluice::any_pipeline& second) {
  const auto ignore = [](std::span<const sluice::any_chunk>) {};
  const std::vector<float> values(5, 1);
  sluice::any_live live = first.start(ignore, {.device = sluice::device::cpu(), .chunk = 8, .threads = 1});
  live.push(std::array{sluice::any_input(values)});
  const std::vector<std::byte> saved = live.suspend();
  return error_from([&] {
    (void)second.start(ignore, {.device = sluice::device::cpu(), .chunk = 8, .threads = 1, .resume = saved});
  });
}

}  // namespace test
