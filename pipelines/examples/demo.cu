// Runs A + B -> C, C + D -> Result on data of its own making, checks every result, and prints the speed.
#include <algorithm>
#include <array>
#include <cstdio>
#include <sluice/sluice.hpp>
#include <vector>

#include "example.hpp"

namespace {

constexpr std::size_t count = std::size_t{64} << 20U;

float made_up(std::size_t index, std::uint32_t salt) {
  return static_cast<float>(static_cast<std::uint32_t>(index) * salt >> 8U) / 4099;
}

struct add {
  SLUICE_FN float operator()(float left, float right) const { return left + right; }
};

/// Two kernels made from a functor, as a user's own stages are.
auto make_chain() {
  const auto a = sluice::input<float>("A");
  const auto b = sluice::input<float>("B");
  const auto d = sluice::input<float>("D");
  const auto c = sluice::stage("C", sluice::map(add{}, a, b));
  return sluice::pipeline{sluice::inputs(a, b, d), sluice::outputs(sluice::stage("Result", sluice::map(add{}, c, d)))};
}

/// The median of five runs, after one that sets things up.
template <class Array>
sluice::report measure(const sluice::device& device, Array a, Array b, Array d, Array result) {
  for (std::size_t index = 0; index < count; ++index) {
    a[index] = made_up(index, 2654435761U);
    b[index] = made_up(index, 2246822519U);
    d[index] = made_up(index, 3266489917U);
  }
  const auto chain = make_chain();
  std::array<sluice::report, 6> runs;
  for (sluice::report& run : runs) {
    std::fill(result.begin(), result.end(), -1.0F);
    run = chain.run({a, b, d}, {result}, {.device = device});
    std::size_t wrong = 0;
    for (std::size_t index = 0; index < count; ++index) wrong += result[index] != (a[index] + b[index]) + d[index];
    expect(wrong == 0, "every result is (A + B) + D");
  }
  std::ranges::sort(runs.begin() + 1, runs.end(), {}, &sluice::report::seconds);
  return runs[3];
}

void print_speed(const char* memory, const sluice::report& run) {
  std::printf("  %-14s %6.1f GB/s of input  (%.1f ms, chunks: %llu, streams: %u)\n", memory,
              static_cast<double>(run.input_bytes) / run.seconds / 1e9, run.seconds * 1e3,
              static_cast<unsigned long long>(run.chunks), run.streams);
}

}  // namespace

void run_example(const sluice::device& device) {
  std::printf("A + B -> C, C + D -> Result, on three arrays of %zu MiB\n", count * sizeof(float) >> 20U);
  const auto pageable = [] { return std::vector<float>(count); };
  const sluice::report run = measure(device, pageable(), pageable(), pageable(), pageable());
  std::printf("device: %s\n", run.device.c_str());
  for (const std::string& notice : run.notices) std::printf("note: %s\n", notice.c_str());
  print_speed("std::vector", run);

  const auto pinned = [&] { return sluice::pinned_array<float>(count, device); };
  print_speed("pinned arrays", measure(device, pinned(), pinned(), pinned(), pinned()));
  std::puts("Every result is right.");
}
