#pragma once

#include <algorithm>
#include <limits>
#include <sluice/flow/histogram.hpp>
#include <sluice/flow/records.hpp>
#include <sluice/flow/reduce.hpp>
#include <sluice/flow/reducers.hpp>

#include "common.hpp"

namespace released {

struct above {
  float limit;
  SLUICE_FN bool operator()(float value) const { return value > limit; }
};

struct add {
  SLUICE_FN float operator()(float earlier, float later) const { return earlier + later; }
};

/// The values as digits of a number in base 31. It does not commute, and its `lift` is a template.
struct digest {
  struct number {
    std::uint32_t value;
    std::uint32_t scale;
  };

  SLUICE_FN number identity() const { return {0, 1}; }
  template <class T>
  SLUICE_FN number lift(T value) const {
    return {static_cast<std::uint32_t>(value + 8), 31};
  }
  SLUICE_FN number combine(number earlier, number later) const {
    return {earlier.value * later.scale + later.value, earlier.scale * later.scale};
  }
  SLUICE_FN std::uint32_t finish(number all) const { return all.value; }

  static std::uint32_t of(std::span<const float> values) {
    std::uint32_t value = 0;
    for (const float each : values) value = value * 31 + static_cast<std::uint32_t>(each + 8);
    return value;
  }
};

/// Its `lift` has overloads, and it has the CPU's shortcut.
struct count_positive {
  SLUICE_FN int identity() const { return 0; }
  SLUICE_FN int lift(const float& value) const { return value > 0 ? 1 : 0; }
  SLUICE_FN int lift(int value) const { return value > 0 ? 1 : 0; }
  [[nodiscard]] int lift_all(std::span<const float> values) const {
    return static_cast<int>(std::count_if(values.begin(), values.end(), above{0}));
  }
  SLUICE_FN int combine(const int& earlier, const int& later) const { return earlier + later; }
  SLUICE_FN std::int32_t finish(int all) const { return all; }
};

struct rise {
  std::uint64_t place;
  float height;
  int copy;

  bool operator==(const rise&) const = default;
};

/// One record for a rise of over 4, and two for one of over 8.
struct emit_rises {
  SLUICE_FN void operator()(const sample<float>& at, emitter<rise>& emit) const {
    const float height = at.value() - at.value(1);
    const std::uint64_t place = at.position() * 100 + at.channel() * 10 + at.bin();
    if (height > 4) emit({place, height, 0});
    if (height > 8) emit({place, height, static_cast<int>(emit.count())});
  }
};

template <class Reducer, class T>
auto by_hand(const Reducer& how, std::initializer_list<T> values) {
  auto total = how.identity();
  for (const T& value : values) total = how.combine(total, how.lift(value));
  return how.finish(total);
}

TEST_CASE("the reducers, called directly") {
  constexpr float nan = std::numeric_limits<float>::quiet_NaN();
  static_assert(std::is_same_v<decltype(by_hand(sum<float>{}, {1.0F})), double>);
  static_assert(std::is_same_v<decltype(by_hand(sum<float, float>{}, {1.0F})), float>);
  static_assert(std::is_same_v<decltype(by_hand(sum<int>{}, {1})), std::int64_t>);
  static_assert(std::is_same_v<decltype(by_hand(sum<unsigned>{}, {1U})), std::uint64_t>);
  static_assert(std::is_same_v<decltype(by_hand(mean<int, float>{}, {1})), float>);
  CHECK(by_hand(sum<int>{}, {2'000'000'000, 2'000'000'000, -1}) == 3'999'999'999);
  CHECK(by_hand(sum<sluice::complex<float>>{}, {sluice::complex<float>(1, 2)}) == sluice::complex<double>(1, 2));
  CHECK(by_hand(mean<int>{}, {1, 2}) == 1.5);
  CHECK(std::isnan(mean<float>{}.finish(mean<float>{}.identity())));
  CHECK(by_hand(minimum<float>{}, {nan, 3.0F, -2.0F, nan}) == -2);
  CHECK(by_hand(maximum<float>{}, {nan, 3.0F, -2.0F, nan}) == 3);
  CHECK(by_hand(one_pole<float>{.gain = 2, .feedback = 0.5}, {1.0F, 1.0F}) == 3);
  CHECK(by_hand(monoid<float, add>{.neutral = 0, .operation = {}}, {1.0F, 2.0F}) == 3);

  const sum<float>::total total = sum<float>{}.lift(2);
  const mean<float>::total average{.sum = 6, .count = 4};
  const one_pole<float>::affine step{.offset = 3, .scale = 0.5};
  CHECK((total == 2 && mean<float>{}.finish(average) == 1.5 && one_pole<float>{}.finish(step) == 3));
}

TEST_CASE("reductions") {
  const floats a = made_up(600);
  const auto x = input<float>("x");
  const auto pairs = input<float>("pairs", 2);
  doubles totals(2);
  for (std::size_t n = 0; n < 600; ++n) totals[n % 2] += a[n];
  CHECK(gives(pairs, reduce(pairs, sum<float>{}), a, totals));
  CHECK(gives(x, reduce(x + x, sum<float>{}), a, doubles{2 * (totals[0] + totals[1])}));
  CHECK(gives(x, reduce(x, sum<float>{}), floats{}, doubles{0}));
  CHECK(gives(x, reduce(x, digest{}), a, std::vector{digest::of(a)}));
  CHECK(gives(x, reduce(x, count_positive{}), a, ints{count_positive{}.lift_all(a)}));
  // A reducer may be wider than its input.
  CHECK(gives(x, reduce_every(x, 16, mean<double>{}), a, tabulate(37, [&](std::size_t group) {
                double total = 0;
                for (std::size_t n = 0; n < 16; ++n) total += a[group * 16 + n];
                return total / 16;
              })));

  counts cells(8);
  for (std::size_t n = 0; n < 600; ++n) {
    if (std::abs(a[n]) <= 6) ++cells[n % 2 * 4 + std::min(3, static_cast<int>(a[n] + 6) / 3)];
  }
  CHECK(histogram(pairs, 4, -6, 6).shape() == shape{2, 4});
  CHECK(gives(pairs, histogram(pairs, 4, -6, 6), a, cells));
  CHECK_THROWS_AS(histogram(x, 0, 0, 1), usage_error);
}

TEST_CASE("scans") {
  const floats a = made_up(600);
  const auto x = input<float>("x");
  CHECK(gives(x, scan(x, sum<float>{}), a, running_sums(a)));
  CHECK(scan(x, sum<float>{}, "so far").name() == "so far");
  double level = 0;
  const doubles smoothed = tabulate(600, [&](std::size_t n) { return level = 0.25 * a[n] + 0.75 * level; });
  for (const schedule& how : schedules()) {
    CHECK(within(1e-4, results(x, scan(x, one_pole<float>{0.25, 0.75}), a, how), smoothed));
  }
}

TEST_CASE("records") {
  const floats a = made_up(600);
  const auto x = input<float>("x");
  const auto pairs = input<float>("pairs", 2);
  floats kept;
  std::vector<hit<float>> hits;
  std::vector<rise> rises;
  for (std::size_t n = 0; n < 600; ++n) {
    if (a[n] > 5) kept.push_back(a[n]);
    if (a[n] > 5) hits.push_back({.position = n / 2, .channel = n % 2 == 0 ? 0U : 1U, .bin = 0, .value = a[n]});
    const float height = a[n] - before(a, n, 2);
    if (height > 4) rises.push_back({n / 2 * 100 + n % 2 * 10, height, 0});
    if (height > 8) rises.push_back({n / 2 * 100 + n % 2 * 10, height, 1});
  }
  CHECK(gives(x, filter(x, above{5}), a, kept));
  CHECK(gives(x, reduce(filter(x, above{5}), sum<float>{}), a, doubles{running_sums(kept).back()}));
  CHECK(gives(pairs, find(pairs, above{5}), a, hits));
  CHECK(gives(pairs, emit<rise>({.name = "rises", .most = 2, .history = 1}, emit_rises{}, pairs), a, rises));
  CHECK_THROWS_AS(results(pairs, emit<rise>(emit_options{"too many", 1, 1}, emit_rises{}, pairs), a, {device::cpu()}),
                  run_error);

  const auto [position, channel, bin, value] = hit<float>{1, 2, 3, 4};
  CHECK((position == 1 && channel == 2 && bin == 3 && value == 4));
}

TEST_CASE("runs") {
  floats a = made_up(600);
  a.back() = 8;
  std::vector<run<float>> totals;
  std::vector<run<std::uint32_t>> digests;
  for (std::size_t n = 0; n < 600; ++n) {
    if (a[n] <= -4) continue;
    if (n == 0 || a[n - 1] <= -4) totals.push_back({.start = n, .length = 0, .total = 0});
    totals.back().length += 1;
    totals.back().total += a[n];
  }
  digests.reserve(totals.size());
  for (const auto& [start, length, total] : totals) {
    digests.push_back({start, length, digest::of(std::span(a).subspan(start, length))});
  }
  const auto x = input<float>("x");
  CHECK(gives(x, runs(x, above{-4}, monoid{0.0F, add{}}), a, totals));
  CHECK(gives(x, runs(x, above{-4}, digest{}), a, digests));
}

TEST_CASE("an emitter and a sample can be made to try a functor") {
  floats room(2);
  emitter<float> take(room.data(), 2);
  take(1);
  take(2);
  CHECK((take.count() == 2 && room == floats{1, 2}));
  CHECK_THROWS_AS(take(3), sluice::error);
  emitter<float> count_only(nullptr, 1);
  count_only(1);
  CHECK(count_only.count() == 1);

  const sample<float> second(room.data() + 1, {});
  CHECK((second.value() == 2 && second.value(1) == 1 && second.position() == 0));
}

}  // namespace released
