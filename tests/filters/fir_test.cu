// FIR filters, against their definition.
#include <doctest/doctest.h>

#include <complex>

#include "sluice/sluice.hpp"
#include "support/devices.hpp"

namespace {

/// SciPy's upfirdn, from its definition.
template <class T, class Tap>
std::vector<std::complex<double>> upfirdn(const std::vector<T>& x, const std::vector<Tap>& taps, std::size_t channels,
                                          std::size_t up, std::size_t down) {
  std::vector<std::complex<double>> y;
  for (std::size_t at = 0; at < x.size() / channels * up; at += down) {
    for (std::size_t channel = 0; channel < channels; ++channel) {
      y.emplace_back();
      for (std::size_t tap = 0; tap < taps.size() && tap <= at; ++tap) {
        if ((at - tap) % up != 0) continue;
        y.back() += std::complex<double>(taps[tap]) * std::complex<double>(x[(at - tap) / up * channels + channel]);
      }
    }
  }
  return y;
}

template <class T>
double largest_error(const std::vector<T>& found, const std::vector<std::complex<double>>& expected) {
  REQUIRE(found.size() == expected.size());
  double worst = 0;
  for (std::size_t at = 0; at < found.size(); ++at) {
    const double error = std::abs(std::complex<double>(found[at]) - expected[at]);
    if (!(error <= worst)) worst = error;
  }
  return worst;
}

std::vector<std::complex<float>> complex_noise(std::size_t count, std::uint64_t seed) {
  const std::vector<float> parts = test::noise(2 * count, seed);
  std::vector<std::complex<float>> values;
  values.reserve(count);
  for (std::size_t at = 0; at < count; ++at) values.emplace_back(parts[2 * at], parts[2 * at + 1]);
  return values;
}

}  // namespace

TEST_CASE("resampling matches its definition, with the same bits for every chunk size") {
  std::mt19937_64 random(9);
  for (int round = 0; round < 16; ++round) {
    const std::size_t channels = round % 3 == 0 ? 2 : 1;
    const std::size_t up = round % 2 == 0 ? 1 : 1 + random() % 7;
    const std::size_t down = 1 + random() % 9;
    const std::vector<float> taps = test::noise(1 + random() % (round % 4 == 1 ? 4 : 90), round);
    const auto complex_taps = complex_noise(taps.size(), round);
    const std::vector<float> x = test::noise(400 * channels, round + 100);
    const auto z = complex_noise(x.size(), round + 200);
    const auto real_in = sluice::input<float>("x", channels);
    const auto complex_in = sluice::input<std::complex<float>>("z", channels);
    const sluice::table real_table(taps);
    const sluice::pipeline subject(sluice::inputs(real_in, complex_in),
                                   sluice::outputs(sluice::resample(real_in, real_table, up, down),
                                                   sluice::resample(complex_in, real_table, up, down),
                                                   sluice::fir(complex_in, sluice::table(complex_taps), down)));
    std::vector<float> real;
    std::vector<std::complex<float>> mixed;
    std::vector<std::complex<float>> both;
    subject.run({x, z}, {real, mixed, both}, {.device = test::accelerator(), .chunk = sluice::whole});
    CHECK(largest_error(real, upfirdn(x, taps, channels, up, down)) < 1e-5);
    CHECK(largest_error(mixed, upfirdn(z, taps, channels, up, down)) < 1e-5);
    CHECK(largest_error(both, upfirdn(z, complex_taps, channels, 1, down)) < 2e-5);
    const auto first = std::tuple(real, mixed, both);
    test::for_random_schedules(round, 4, 400, [&](const sluice::schedule& how) {
      subject.run({x, z}, {real, mixed, both}, how);
      CHECK(std::tuple(real, mixed, both) == first);
    });
  }
}

TEST_CASE("taps change while running, at the position that the caller is told") {
  const auto in = sluice::input<float>("x");
  const sluice::parameter<float[]> taps(std::vector<float>{1, 1, 0});
  const sluice::pipeline subject(sluice::inputs(in), sluice::outputs(sluice::fir(in, taps)));
  test::for_random_schedules(3, 12, 8, [&](const sluice::schedule& how) {
    std::vector<float> found;
    auto live = subject.start([&](sluice::chunk<float> y) { found.insert(found.end(), y.begin(), y.end()); }, how);
    live.push(std::vector<float>{1, 2, 3, 4, 5});
    CHECK(live.set(taps, std::vector<float>{0, 0, 10}) == 5);
    live.push(std::vector<float>{6, 7, 8});
    live.finish();
    CHECK(found == std::vector<float>{1, 3, 5, 7, 9, 40, 50, 60});
  });
}

TEST_CASE("a filter without taps is refused") {
  const auto x = sluice::input<float>("x");
  CHECK(test::contains(test::error_from([&] { sluice::fir(x, sluice::table(std::vector<float>{})); }), "taps"));
}
