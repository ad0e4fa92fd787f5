#include "harness/measure.hpp"

#include <algorithm>
#include <cmath>
#include <exception>
#include <latch>
#include <limits>
#include <stdexcept>
#include <thread>

#include "sluice/device/device.hpp"

namespace bench {

double figure::quantile(double share) const {
  if (samples.empty()) return std::numeric_limits<double>::quiet_NaN();
  const double rank = share * static_cast<double>(samples.size() - 1);
  const auto below = static_cast<std::size_t>(rank);
  return std::lerp(samples[below], samples[std::min(below + 1, samples.size() - 1)], rank - std::floor(rank));
}

figure best_of(const std::vector<figure>& figures) {
  return std::ranges::max(figures, {}, [](const figure& each) { return each.samples.empty() ? 0 : each.median(); });
}

double seconds_of(const action& run, const expectation& expected) {
  expected.prepare();
  const double start = now_seconds();
  run();
  const double seconds = now_seconds() - start;
  expected.verify();
  return seconds;
}

contender rate(std::string name, std::size_t bytes, action run, expectation expected) {
  return {std::move(name), "GB/s", [bytes, run = std::move(run), expected = std::move(expected)] {
            return std::vector{1e-9 * static_cast<double>(bytes) / seconds_of(run, expected)};
          }};
}

contender duration(std::string name, std::size_t runs, action run, expectation expected) {
  return {std::move(name), "us", [runs, run = std::move(run), expected = std::move(expected)] {
            std::vector<double> samples(runs);
            for (double& sample : samples) sample = 1e6 * seconds_of(run, expected);
            return samples;
          }};
}

std::vector<figure> interleave(const std::vector<contender>& contenders, unsigned rounds, unsigned warm_ups) {
  std::vector<figure> figures;
  figures.reserve(contenders.size());
  for (const contender& each : contenders) figures.push_back({each.name, each.unit});
  for (unsigned round = 0; round < warm_ups + rounds; ++round) {
    for (std::size_t index = 0; index < contenders.size(); ++index) {
      figure& so_far = figures[index];
      if (!so_far.failure.empty()) continue;
      try {
        const std::vector<double> samples = contenders[index].turn();
        if (round >= warm_ups) so_far.samples.insert(so_far.samples.end(), samples.begin(), samples.end());
      } catch (const std::exception& failure) {
        so_far.samples.clear();
        so_far.failure = failure.what();
      }
    }
  }
  for (figure& each : figures) std::ranges::sort(each.samples);
  return figures;
}

double on_threads(unsigned count, const std::function<void(unsigned)>& body) {
  std::vector<std::exception_ptr> failures(count);
  std::vector<double> starts(count);
  std::vector<double> ends(count);
  std::latch all_started(count);
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (unsigned index = 0; index < count; ++index) {
    threads.emplace_back([&, index] {
      all_started.arrive_and_wait();
      starts[index] = now_seconds();
      try {
        body(index);
      } catch (...) {
        failures[index] = std::current_exception();
      }
      ends[index] = now_seconds();
    });
  }
  threads.clear();
  for (const std::exception_ptr& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
  return std::ranges::max(ends) - std::ranges::min(starts);
}

void on_all_cores(std::size_t count, const std::function<void(std::size_t, std::size_t)>& body) {
  constexpr std::size_t worth_threads = 64 * KiB;
  if (count < worth_threads) return body(0, count);
  static const unsigned cores = sluice::usable_cores();
  on_threads(cores, [&](unsigned core) { body(count * core / cores, count * (core + 1) / cores); });
}

void require(bool holds, const char* otherwise) {
  if (!holds) throw std::runtime_error(otherwise);
}

}  // namespace bench
