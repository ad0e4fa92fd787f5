// The typed forms of the recursive filters. tests/python/signal_test.py compares their arithmetic with SciPy's.
#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>

#include "filters/reference.hpp"
#include "sluice/sluice.hpp"

namespace {

/// The difference equation, as if `before` had always been the input.
test::numbers recurred(const test::numbers& x, const sluice::biquad& filter, std::complex<double> before) {
  const auto [b0, b1, b2, a0, a1, a2] = filter;
  test::numbers in(2, before);
  test::numbers out(2, before * (b0 + b1 + b2) / (a0 + a1 + a2));
  in.insert(in.end(), x.begin(), x.end());
  for (std::size_t at = 2; at < in.size(); ++at) {
    out.push_back((b0 * in[at] + b1 * in[at - 1] + b2 * in[at - 2] - a1 * out[at - 1] - a2 * out[at - 2]) / a0);
  }
  return {out.begin() + 2, out.end()};
}

TEST_CASE("recursive filters follow their difference equation, also in ranges on several devices") {
  using value = std::complex<double>;
  const sluice::biquad section{1, 0.5, -0.25, 2, -2.4, 1};
  const auto in = sluice::input<value>("x");
  const sluice::any_pipeline forwards =
      sluice::pipeline(sluice::inputs(in), sluice::outputs(sluice::iir(in, {section})));
  const sluice::any_pipeline both_ways =
      sluice::pipeline(sluice::inputs(in), sluice::outputs(sluice::zero_phase_iir(in, {section}, {.items = 0})));
  const test::numbers x = test::noise_of<value>(1500, 1);
  test::numbers twice = x;
  for (int pass = 0; pass < 2; ++pass) std::ranges::reverse(twice = recurred(twice, section, twice.front()));
  bool splits = false;
  test::for_random_schedules(2, 8, x.size(), [&](sluice::schedule how) {
    splits = !splits;
    if (splits) how.device = sluice::device::several({test::accelerator(1), test::accelerator(2)});
    CHECK(test::largest_error(test::result_of<value>(forwards, x, how), recurred(x, section, 0)) < 1e-13);
    CHECK(test::largest_error(test::result_of<value>(both_ways, x, how), twice) < 1e-13);
  });
}

TEST_CASE("a NaN spoils all later results of a recursive filter, or fails a run in which it could not") {
  const auto in = sluice::input<float>("x");
  const sluice::any_pipeline smoothing =
      sluice::pipeline(sluice::inputs(in), sluice::outputs(sluice::iir(in, {{.b0 = 0.5, .a1 = -0.5}})));
  std::vector<float> x(4000, 1);
  x[1200] = NAN;
  sluice::schedule how{.device = test::accelerator(), .chunk = 500};
  CHECK(std::isnan(test::result_of<float>(smoothing, x, how).back()));
  how.device = sluice::device::several({test::accelerator(1), test::accelerator(2)});
  CHECK(test::contains(test::error_from([&] { test::result_of<float>(smoothing, x, how); }), "a NaN or an infinity"));
  std::swap(x[1200], x[3900]);
  CHECK(std::isnan(test::result_of<float>(smoothing, x, how).back()));
}

TEST_CASE("the manual's recursive filters") {
  const auto level = sluice::input<float>("level");
  const std::vector<sluice::biquad> smoothing{{.b0 = 0.5, .a1 = -0.5}};  // y[n] = 0.5 x[n] + 0.5 y[n - 1]
  const auto late = sluice::iir(level, smoothing);
  const auto centred = sluice::zero_phase_iir(level, smoothing);

  const auto result = [&](const sluice::signal<float>& y) {
    std::vector<float> x(41);
    x[20] = 12;
    x = test::result_of<float>(sluice::pipeline(sluice::inputs(level), sluice::outputs(y)), x,
                               {.device = test::accelerator()});
    return std::vector(x.begin() + 19, x.begin() + 22);
  };
  CHECK(result(late) == std::vector<float>{0, 6, 3});
  CHECK(result(centred) == std::vector<float>{2, 4, 2});
  CHECK(test::contains(test::error_from([&] { sluice::iir(sluice::input<int>("x"), smoothing); }), "'x' holds i32"));
}

}  // namespace
