#pragma once

#include <doctest/doctest.h>
#include <stdlib.h>

#include <cmath>
#include <cstdint>
#include <filesystem>
#include <sluice/flow/records.hpp>
#include <sluice/sluice.hpp>
#include <string>
#include <type_traits>
#include <vector>

#include "support/devices.hpp"

// The names in here hide any that sluice adds later.
namespace released {

using namespace sluice;
using floats = std::vector<float>;
using doubles = std::vector<double>;
using ints = std::vector<std::int32_t>;
using counts = std::vector<std::uint64_t>;

inline device accelerator() { return test::on_gpu() ? device::cuda() : device::simulated(); }

inline std::vector<device> devices() { return {device::cpu(), accelerator()}; }

inline std::vector<schedule> schedules() {
  return {{.device = device::cpu()},
          {.device = device::cpu(), .chunk = 37},
          {.device = accelerator()},
          {.device = accelerator(), .chunk = 37, .streams = 3, .mode = mode::streams},
          {.device = accelerator(), .chunk = 64, .streams = 2, .mode = mode::graph},
          {.device = accelerator(), .chunk = 100, .mode = mode::mapped}};
}

inline std::string describe(const schedule& how) {
  return how.device.name() + ", chunk " + std::to_string(how.chunk.value_or(0));
}

/// `value(0)`, `value(1)` and so on.
template <class F>
auto tabulate(std::size_t count, F value) {
  std::vector<decltype(value(count))> values(count);
  for (std::size_t n = 0; n < count; ++n) values[n] = value(n);
  return values;
}

/// Whole numbers from -8 to 8, whose sums and products are exact in any order.
inline floats made_up(std::size_t count, std::uint32_t seed = 1) {
  return tabulate(count, [&](std::size_t) {
    seed = seed * 1664525U + 1013904223U;
    return static_cast<float>((seed >> 16U) % 17) - 8;
  });
}

/// `values[n - back]`, and zero before the start.
inline float before(const floats& values, std::size_t n, std::size_t back) { return n < back ? 0 : values[n - back]; }

inline floats sums_of_three(const floats& x) {
  return tabulate(x.size(), [&](std::size_t n) { return x[n] + before(x, n, 1) + before(x, n, 2); });
}

inline doubles running_sums(const floats& x) {
  double so_far = 0;
  return tabulate(x.size(), [&](std::size_t n) { return so_far += x[n]; });
}

inline std::vector<hit<float>> hits_above_five(const floats& x) {
  std::vector<hit<float>> hits;
  for (std::size_t n = 0; n < x.size(); ++n) {
    if (x[n] > 5) hits.push_back({n, 0, 0, x[n]});
  }
  return hits;
}

template <class T, class U>
bool within(double tolerance, const std::vector<T>& found, const std::vector<U>& wanted) {
  bool close = found.size() == wanted.size();
  for (std::size_t n = 0; close && n < found.size(); ++n) {
    close = std::abs(static_cast<U>(found[n]) - wanted[n]) <= tolerance;
  }
  return close;
}

inline bool contains(const std::string& text, const std::string& part) { return text.find(part) != std::string::npos; }

/// What the pipeline from `x` to `y` gives under one schedule.
template <class In, class Out>
std::vector<Out> results(const sluice::signal<In>& x, const sluice::signal<Out>& y, const std::vector<In>& given,
                         const schedule& how) {
  std::vector<Out> found;
  pipeline{inputs(x), outputs(y)}.run({given}, {found}, how);
  return found;
}

/// The same is `wanted`, in its type and its bits, under every schedule.
template <class In, class Y, class Out>
bool gives(const sluice::signal<In>& x, const Y& y, const std::vector<In>& given, const std::vector<Out>& wanted) {
  static_assert(std::is_same_v<typename Y::value_type, Out>);
  for (const schedule& how : schedules()) {
    if (results<In, Out>(x, y, given, how) == wanted) continue;
    MESSAGE("wrong on ", describe(how));
    return false;
  }
  return true;
}

/// A fresh folder, removed with this object.
class scratch_folder {
 public:
  scratch_folder() : path_(std::filesystem::temp_directory_path() / "sluice-released-XXXXXX") {
    REQUIRE(mkdtemp(path_.data()) != nullptr);
  }
  scratch_folder(const scratch_folder&) = delete;
  scratch_folder& operator=(const scratch_folder&) = delete;
  ~scratch_folder() { std::filesystem::remove_all(path_); }

  std::string operator/(const std::string& name) const { return path_ + "/" + name; }

 private:
  std::string path_;
};

// stages.cu defines these, and the other files run them.

/// `a * gain + b`.
pipeline<in<float, float>, out<float>> weighted_sum(const parameter<float>& gain);
/// The FIR filter with these taps.
pipeline<in<float>, out<float>> filtered(const parameter<float[]>& taps);
/// `sums_of_three`, the total and `hits_above_five`: one output of each yield.
pipeline<in<float>, out<float, double, hit<float>>> three_yields();
/// `running_sums`, which is sequential.
pipeline<in<float>, out<double>> accumulating();
/// Frames of `length` without overlap.
sluice::signal<float> in_frames(const sluice::signal<float>& x, std::size_t length);

}  // namespace released
