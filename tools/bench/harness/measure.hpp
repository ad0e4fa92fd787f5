#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <string>
#include <vector>

namespace bench {

inline constexpr std::size_t KiB = 1024;
inline constexpr std::size_t MiB = 1024 * KiB;

using action = std::function<void()>;

/// What surrounds each timed run, off the clock: `prepare` poisons the outputs, and `verify` throws if they are wrong.
struct expectation {
  action prepare = [] {};
  action verify = [] {};
};

/// One way to do some work. Each turn gives one or more samples.
struct contender {
  std::string name;
  std::string unit;
  std::function<std::vector<double>()> turn;
};

/// What was measured of a contender. If it failed it has no samples, and its quantiles are NaN.
struct figure {
  std::string name;
  std::string unit;
  std::vector<double> samples;  ///< In ascending order.
  std::string failure;

  [[nodiscard]] double quantile(double share) const;
  [[nodiscard]] double median() const { return quantile(0.5); }
  [[nodiscard]] double p99() const { return quantile(0.99); }
  /// The distance between the quartiles, as a share of the median.
  [[nodiscard]] double spread() const { return (quantile(0.75) - quantile(0.25)) / median(); }
};

/// The ratio of the medians.
inline double operator/(const figure& left, const figure& right) { return left.median() / right.median(); }

/// The one with the highest median. `figures` must not be empty.
figure best_of(const std::vector<figure>& figures);

inline double now_seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

double seconds_of(const action& run, const expectation& expected = {});

/// One run a turn, in GB/s.
contender rate(std::string name, std::size_t bytes, action run, expectation expected = {});
/// `runs` a turn, each in microseconds.
contender duration(std::string name, std::size_t runs, action run, expectation expected = {});

/// Gives the contenders turns in rotation, so that a busy spell on the machine slows them all. The first `warm_ups`
/// rounds do not count. A contender that throws drops out, and the others go on.
std::vector<figure> interleave(const std::vector<contender>& contenders, unsigned rounds, unsigned warm_ups = 1);

/// Calls `body(0)` to `body(count - 1)` on new threads that start together, and rethrows what one of them threw.
/// Returns the seconds from the first call to the last return.
double on_threads(unsigned count, const std::function<void(unsigned)>& body);
/// Divides [0, count) among the cores, and calls `body(begin, end)` for each share.
void on_all_cores(std::size_t count, const std::function<void(std::size_t, std::size_t)>& body);

/// Throws unless `holds`.
void require(bool holds, const char* otherwise);

}  // namespace bench
