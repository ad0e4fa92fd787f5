#pragma once

#include <complex>
#include <sluice/flow/arithmetic.hpp>
#include <sluice/flow/complex.hpp>
#include <sluice/flow/expression.hpp>
#include <sluice/flow/fir.hpp>
#include <sluice/flow/portable.hpp>
#include <sluice/flow/signal.hpp>
#include <sluice/flow/window.hpp>

#include "common.hpp"

namespace released {

using cfloat = sluice::complex<float>;

struct look_up {
  SLUICE_FN float operator()(float value, device_span<const float> fixed, device_span<const float> changeable,
                             float offset) const {
    return fixed[static_cast<std::size_t>(value + 8)] * changeable[changeable.size() - 1] + offset;
  }
};

struct spell_place {
  SLUICE_FN std::uint64_t operator()(float, std::uint64_t position, std::size_t channel, std::size_t bin) const {
    return position * 100 + channel * 10 + bin;
  }
};

struct oldest_less_newest {
  SLUICE_FN float operator()(recent<float> last) const {
    return last[0] - last.back() + static_cast<float>(last.size());
  }
};

inline sluice::signal<float> squared(const sluice::signal<float>& x) {
  return map([] SLUICE_FN(float value) { return value * value; }, x);
}

TEST_CASE("arithmetic on signals") {
  const floats a = made_up(500, 1);
  const floats b = made_up(500, 2);
  const sluice::signal<float> x = input<float>("x");
  const auto y = input<float>("y", 1);
  CHECK(x.name() == "x");
  CHECK(x.shape() == shape{1, 1});

  const auto fused = (x + y) * 2 - (1.5 - y) / 4.0F + -x;
  const pipeline both{inputs(x, y), outputs(fused)};
  static_assert(std::is_same_v<decltype(both), const pipeline<in<float, float>, out<float>>>);
  for (const schedule& how : schedules()) {
    floats found;
    both.run({a, b}, {found}, how);
    CHECK(found == tabulate(500, [&](std::size_t n) { return (a[n] + b[n]) * 2 - (1.5F - b[n]) / 4 - a[n]; }));
  }

  using fused_type = std::remove_const_t<decltype(fused)>;
  static_assert(std::is_same_v<fused_type, expression<fused_type::evaluator>>);
  static_assert(std::is_same_v<fused_type, sluice::SLUICE_COMPILER::expression<decltype(fused.tree)>>);
  CHECK((!fused.formula.empty() && !fused.operands.empty()));
  CHECK(sluice::signal<float>(fused.lower("by hand")).name() == "by hand");
  CHECK(sluice::signal<float>(wire_of(y)).name() == "y");
}

TEST_CASE("integers wrap, and types promote") {
  const auto bytes = input<std::uint8_t>("bytes");
  using u8s = std::vector<std::uint8_t>;
  CHECK(gives(bytes, (bytes + 250) / bytes, u8s{0, 2, 5, 10}, u8s{0, 126, 51, 0}));
  CHECK_THROWS_AS(bytes + 256, usage_error);
  const auto whole_numbers = input<std::int32_t>("numbers");
  CHECK(gives(whole_numbers, cast<std::int32_t>(whole_numbers * 0.5) * 2, ints{-3, 3, 4}, ints{-2, 2, 4}));

  static_assert(std::is_same_v<decltype(bytes + whole_numbers)::value_type, std::int32_t>);
  static_assert(std::is_same_v<decltype(bytes * 0.5F)::value_type, float>);
  static_assert(std::is_same_v<decltype(input<float>("x") + input<double>("y"))::value_type, double>);
  static_assert(std::is_same_v<decltype(cast<std::complex<double>>(bytes))::value_type, sluice::complex<double>>);
}

TEST_CASE("complex signals take arrays of std::complex") {
  const sluice::signal<cfloat> z = input<std::complex<float>>("z");
  const pipeline<in<std::complex<float>>, out<std::complex<float>>> turn{inputs(z),
                                                                         outputs(z * z * cfloat(0, 1) + z / 2)};
  const auto given = tabulate(300, [](std::size_t n) { return std::complex<float>(n % 7, n % 5); });
  for (const schedule& how : schedules()) {
    std::vector<std::complex<float>> found;
    turn.run({given}, {found}, how);
    CHECK(found == tabulate(300, [&](std::size_t n) {
            return given[n] * given[n] * std::complex<float>(0, 1) + given[n] / 2.0F;
          }));
  }
}

TEST_CASE("maps of functors and lambdas, with tables, parameters and places") {
  const floats a = made_up(600);
  const auto x = input<float>("x");
  CHECK(gives(x, squared(x), a, tabulate(600, [&](std::size_t n) { return a[n] * a[n]; })));

  const floats entries = made_up(17, 3);
  const table fixed(entries);
  const parameter<float[]> changeable(floats{9, 2});
  const parameter<float> offset(0.5F);
  static_assert(std::is_same_v<decltype(fixed), const table<float>>);
  static_assert(std::is_same_v<parameter<float[]>::setting, std::span<const float>>);
  static_assert(std::is_same_v<parameter<float>::setting, table<float>::value_type>);
  CHECK((fixed.size() == 17 && changeable.size() == 2 && table<float>(std::span(entries).first(3)).size() == 3));
  CHECK((parameter<float>::as_bytes(a[0]).size() == 4 && parameter<float[]>::as_bytes(entries).size() == 68));
  CHECK(constant_of(fixed) != constant_of(changeable));
  CHECK(gives(x, map(look_up{}, x, fixed, changeable, offset), a,
              tabulate(600, [&](std::size_t n) { return entries[static_cast<std::size_t>(a[n] + 8)] * 2 + 0.5F; })));

  const auto pairs = input<float>("pairs", 2);
  const at::position_t position = at::position;
  const at::channel_t channel = at::channel;
  const at::bin_t bin = at::bin;
  CHECK(gives(pairs, map(spell_place{}, frames(pairs, 5), position, channel, bin), a,
              tabulate(600, [](std::size_t n) -> std::uint64_t { return n / 10 * 100 + n / 5 % 2 * 10 + n % 5; })));
}

TEST_CASE("stages, branches, loops and pipelines within pipelines") {
  const floats a = made_up(400);
  const auto times = [&](float factor) { return tabulate(400, [&](std::size_t n) { return a[n] * factor; }); };
  const auto x = input<float>("x");
  const sluice::signal<float> left = stage("left", x + x, {.stream = 1});
  const auto right = stage("right", left + x, placement{2});
  CHECK(left.name() == "left");
  CHECK(gives(x, stage("both", left + right), a, times(5)));

  const pipeline doubling{inputs(x), outputs(x + x)};
  const pipeline forking{inputs(x), outputs(left, right)};
  const auto y = input<float>("y");
  const auto [twice, thrice] = forking(doubling(y));
  CHECK(gives(y, twice + thrice, a, times(10)));
  CHECK(gives(y, repeat(3, doubling, y), a, times(8)));
  CHECK(gives(y, repeat(2, [&](const sluice::signal<float>& so_far) { return so_far + y; }, y + y), a, times(4)));

  CHECK_THROWS_AS(stage("unequal", input<float>("triples", 3) + input<float>("pairs", 2)), usage_error);
  CHECK_THROWS_AS(pipeline(inputs(x), outputs(x + y)), usage_error);
}

TEST_CASE("windows, decimation and frames") {
  const floats a = made_up(600);
  const auto x = input<float>("x");
  const auto pairs = input<float>("pairs", 2);
  CHECK(gives(pairs, window(50, oldest_less_newest{}, pairs), a,
              tabulate(600, [&](std::size_t n) { return before(a, n, 2 * 49) - a[n] + 50; })));
  CHECK(gives(x, decimate(x, 7), a, tabulate(86, [&](std::size_t n) { return a[7 * n]; })));

  CHECK(frames(pairs, 8).shape() == shape{2, 8});
  CHECK(gives(pairs, frames(pairs, 8), a,
              tabulate(37 * 16, [&](std::size_t n) { return a[n / 16 * 16 + n % 8 * 2 + n / 8 % 2]; })));
  CHECK(gives(x, frames(x, 8, 3), a, tabulate(119 * 8, [&](std::size_t n) { return a[n / 8 * 5 + n % 8]; })));
  const floats taper{1, 2, 3, 4};
  CHECK(gives(x, frames(x, table(taper), 1), a,
              tabulate(199 * 4, [&](std::size_t n) { return a[n / 4 * 3 + n % 4] * taper[n % 4]; })));
  CHECK(frames(x, table(taper)).shape() == shape{1, 4});

  CHECK_THROWS_AS(window(0, oldest_less_newest{}, x), usage_error);
  CHECK_THROWS_AS(decimate(x, 0), usage_error);
  CHECK_THROWS_AS(frames(x, 4, 4), usage_error);

  const recent<float> every_other(taper.data() + 3, 2, 2);
  CHECK((every_other.size() == 2 && every_other[0] == 2 && every_other.back() == 4));
}

TEST_CASE("filters") {
  const floats a = made_up(600);
  const floats taps = made_up(9, 4);
  const auto upfirdn = [&](std::size_t up, std::size_t down) {
    return tabulate((600 * up + down - 1) / down, [&](std::size_t j) {
      float total = 0;
      for (std::size_t k = 0; k < taps.size() && k <= j * down; ++k) {
        if ((j * down - k) % up == 0) total += taps[k] * a[(j * down - k) / up];
      }
      return total;
    });
  };
  const auto x = input<float>("x");
  for (const schedule& how : schedules()) {
    INFO(describe(how));
    CHECK(within(1e-3, results(x, fir(x, table(taps)), a, how), upfirdn(1, 1)));
    CHECK(within(1e-3, results(x, fir(x, parameter<float[]>(taps), 4), a, how), upfirdn(1, 4)));
    CHECK(within(1e-3, results(x, resample(x, table(taps), 3, 2), a, how), upfirdn(3, 2)));
  }
  const std::vector<std::complex<float>> turning{{1, 0}, {0, 2}};
  CHECK(gives(x, fir(x, table(turning)), a,
              tabulate(600, [&](std::size_t n) { return cfloat(a[n], 2 * before(a, n, 1)); })));
  CHECK_THROWS_AS(fir(x, table(floats{})), usage_error);
}

}  // namespace released
