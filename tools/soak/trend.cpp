#include "trend.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace soak {
namespace {

constexpr double most_slowdown = 2;
constexpr double most_latency_factor = 4;
constexpr double latency_noise_seconds = 1e-3;

template <class T>
std::array<std::span<const T>, 3> thirds_of(std::span<const T> samples) {
  const std::size_t size = samples.size() / 4;
  const auto judged = samples.last(3 * size);
  return {judged.first(size), judged.subspan(size, size), judged.last(size)};
}

speeds best_of(std::span<const speeds> samples) {
  speeds best;
  for (const speeds& each : samples) best.keep_best(each);
  return best;
}

}  // namespace

bool grows(std::span<const double> samples, double allowance) {
  if (samples.size() < fewest_samples) return false;
  const auto [first, second, last] = thirds_of(samples);
  using std::ranges::min;
  return min(second) - min(first) > allowance && min(last) - min(second) > allowance;
}

void speeds::keep_best(const speeds& other) {
  chain_bytes_per_second = std::max(chain_bytes_per_second, other.chain_bytes_per_second);
  latency_seconds = std::min(latency_seconds, other.latency_seconds);
  control_bytes_per_second = std::max(control_bytes_per_second, other.control_bytes_per_second);
}

std::string decay_in(std::span<const speeds> samples) {
  if (samples.size() < fewest_samples) return {};
  const speeds before = best_of(thirds_of(samples).front());
  const speeds after = best_of(thirds_of(samples).back());
  if (after.control_bytes_per_second == 0) return {};
  const double excuse = std::max(1.0, before.control_bytes_per_second / after.control_bytes_per_second);
  if (after.chain_bytes_per_second * most_slowdown * excuse < before.chain_bytes_per_second) {
    return fmt::format("the chain's best throughput fell from {:.3g} to {:.3g} GB/s",
                       before.chain_bytes_per_second / 1e9, after.chain_bytes_per_second / 1e9);
  }
  if (after.latency_seconds > (most_latency_factor * before.latency_seconds + latency_noise_seconds) * excuse) {
    return fmt::format("the best latency rose from {:.3g} to {:.3g} ms", before.latency_seconds * 1e3,
                       after.latency_seconds * 1e3);
  }
  return {};
}

}  // namespace soak
