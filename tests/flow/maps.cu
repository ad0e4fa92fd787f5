// Arithmetic, maps and their operands.
#include <doctest/doctest.h>

#include <cmath>
#include <complex>
#include <limits>

#include "sluice/sluice.hpp"
#include "support/devices.hpp"

namespace {

using floats = std::vector<float>;

struct reading {
  std::uint8_t sensor;
  std::uint8_t level;
  std::uint8_t flags;
};

struct calibrate {
  SLUICE_FN float operator()(reading raw, sluice::device_span<const float> gains, float offset) const {
    return gains[raw.sensor] * static_cast<float>(raw.level) + offset;
  }
};

struct label {
  SLUICE_FN std::uint64_t operator()(std::uint8_t, std::uint64_t position, std::size_t channel, std::size_t bin) const {
    return position * 100 + channel * 10 + bin;
  }
};

}  // namespace

TEST_CASE("a fused product is rounded before it is added") {
  const floats a = test::noise(5000, 1);
  const floats b = test::noise(5000, 2);
  const floats d = test::noise(5000, 3);
  floats expected;
  std::size_t telling = 0;
  for (std::size_t at = 0; at < a.size(); ++at) {
    const volatile float product = a[at] * b[at];
    expected.push_back(product + d[at]);
    telling += expected.back() != std::fma(a[at], b[at], d[at]) ? 1 : 0;
  }
  REQUIRE(telling > 100);
  const auto x = sluice::input<float>("A");
  const auto y = sluice::input<float>("B");
  const auto z = sluice::input<float>("D");
  const sluice::pipeline subject(sluice::inputs(x, y, z), sluice::outputs(x * y + z));
  test::for_random_schedules(1, 10, a.size(), [&](const sluice::schedule& how) {
    floats found;
    subject.run({a, b, d}, {found}, how);
    CHECK(found == expected);
  });
}

TEST_CASE("integers keep their type and wrap, and division by zero gives zero") {
  using bytes = std::vector<std::int8_t>;
  const auto x = sluice::input<std::int8_t>("x");
  const auto y = sluice::input<std::int8_t>("y");
  const sluice::pipeline subject(sluice::inputs(x, y), sluice::outputs(x / y + 100, -x * 0.5));
  for (const sluice::device& device : test::devices()) {
    bytes whole;
    std::vector<double> halves;
    subject.run({bytes{100, -128, 7, -9}, bytes{1, -1, 0, 2}}, {whole, halves}, {.device = device});
    CHECK(whole == bytes{-56, -28, 100, 96});
    CHECK(halves == std::vector<double>{-50, -64, -3.5, 4.5});
  }
  CHECK(test::contains(test::error_from([&] { (void)(x / 128); }), "128 does not fit"));
  CHECK(test::contains(test::error_from([] { (void)(sluice::input<unsigned>("u") * -1); }), "-1 does not fit"));
  CHECK_NOTHROW((void)(-sluice::input<unsigned>("u") + 255));
}

TEST_CASE("arrays of std::complex work") {
  using number = std::complex<float>;
  const auto z = sluice::input<number>("z");
  const auto gain = sluice::input<float>("gain");
  const sluice::pipeline<sluice::in<number, float>, sluice::out<number>> subject(sluice::inputs(z, gain),
                                                                                 sluice::outputs(z * z * gain + 1));
  for (const sluice::device& device : test::devices()) {
    std::vector<number> found;
    subject.run({std::vector<number>{{1, 2}, {0, 1}}, floats{2, 3}}, {found}, {.device = device});
    CHECK(found == std::vector<number>{{-5, 8}, {-2, 0}});
  }
}

TEST_CASE("a map reads a user's struct, a table and a parameter, which changes between runs") {
  const sluice::parameter offset(0.5F);
  const auto raw = sluice::input<reading>("raw");
  const sluice::pipeline subject(sluice::inputs(raw),
                                 sluice::outputs(sluice::map(calibrate{}, raw, sluice::table(floats{1, 10}), offset)));
  const std::vector<reading> readings{{0, 3, 0}, {1, 4, 0}, {1, 5, 0}, {0, 6, 0}, {1, 7, 0}};
  test::for_random_schedules(2, 10, readings.size(), [&](const sluice::schedule& how) {
    for (const float value : {0.5F, 100.0F, 100.0F, -1.0F}) {
      subject.set(offset, value);
      floats found;
      subject.run({readings}, {found}, how);
      CHECK(found == floats{3 + value, 40 + value, 50 + value, 6 + value, 70 + value});
    }
  });
  CHECK(test::contains(test::error_from([&] { subject.set(sluice::parameter(1.0F), 2); }), "no stage"));
}

TEST_CASE("a map knows its position, channel and bin, beyond 2^32 too") {
  const auto x = sluice::input<std::uint8_t>("x", 2);
  const sluice::pipeline subject(sluice::inputs(x),
                                 sluice::outputs(sluice::map(label{}, sluice::frames(x, 3), sluice::at::position,
                                                             sluice::at::channel, sluice::at::bin)));
  constexpr std::uint64_t far = 5'000'000'000;
  test::for_random_schedules(3, 12, 60, [&](const sluice::schedule& how) {
    std::uint64_t values = 0;
    auto live = subject.start(
        [&](sluice::chunk<std::uint64_t> labels) {
          for (std::size_t at = 0; at < labels.size(); ++at, ++values) {
            const std::uint64_t frame = far + values / 6;
            CHECK(labels.position + at / 6 == frame);
            CHECK(labels[at] == frame * 100 + at % 6 / 3 * 10 + at % 3);
          }
        },
        how);
    live.skip(3 * far);
    live.push(std::vector<std::uint8_t>(120));
    live.finish();
    CHECK(values == 120);
  });
}

TEST_CASE("lambdas fuse with operators into one kernel, and a signal ends fusion") {
  const auto x = sluice::input<float>("x");
  const auto clipped = sluice::map([] SLUICE_FN(float value) { return value < 0 ? 0 : value; }, x * 2);
  sluice::signal<float> looped = x;
  for (int round = 0; round < 3; ++round) looped = looped + x;
  const sluice::pipeline subject(sluice::inputs(x), sluice::outputs(clipped + 1, looped));
  floats first;
  floats second;
  const sluice::report done =
      subject.run({floats{-1, 2}}, {first, second},
                  {.device = test::accelerator(), .mode = sluice::mode::streams, .observe = sluice::observe::timing});
  CHECK(first == floats{1, 5});
  CHECK(second == floats{-4, 8});
  std::size_t kernels = 0;
  for (const sluice::part& each : done.parts) kernels += each.what == sluice::part::kind::stage ? 1 : 0;
  CHECK(kernels == 4);
}

TEST_CASE("a definition that does not hold together is refused") {
  const auto x = sluice::input<float>("x");
  const auto y = sluice::input<float>("y");
  CHECK(test::contains(test::error_from([&] { sluice::pipeline(sluice::inputs(x), sluice::outputs(x + y)); }),
                       "'y', which is not among"));
  CHECK(test::contains(test::error_from([&] { sluice::pipeline(sluice::inputs(x, x), sluice::outputs(x)); }),
                       "listed twice"));
}
