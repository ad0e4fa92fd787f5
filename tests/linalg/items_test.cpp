// The typed forms of the stages that work within an item. tests/python/items_test.py compares them with NumPy.
#include <doctest/doctest.h>

#include "sluice/flow/scan_axis.hpp"
#include "sluice/flow/take.hpp"
#include "sluice/linalg/linalg.hpp"
#include "sluice/sluice.hpp"
#include "support/devices.hpp"

namespace {

using floats = std::vector<float>;

template <class Out, class In>
std::vector<Out> results_of(const sluice::signal<In>& x, const sluice::signal<Out>& y, const std::vector<In>& values,
                            std::size_t count, const sluice::schedule& how = {.device = test::accelerator()}) {
  std::vector<Out> found(count);
  sluice::pipeline(sluice::inputs(x), sluice::outputs(y)).run({values}, {found}, how);
  return found;
}

sluice::schedule on_two_devices() {
  return {.device = sluice::device::several({sluice::device::simulated(), sluice::device::simulated()}), .chunk = 16};
}

}  // namespace

TEST_CASE("the typed forms within an item give what the reference says") {
  const auto x = sluice::input<float>("x", 3);  // (1 2 4)
  const sluice::table mix(std::vector<float>{1, 0, 0, 1, 1, 1}, {3, 2});
  const auto mixed = sluice::linalg::matmul(x, mix);                          // (5 6)
  const auto picked = sluice::take(x, sluice::table(std::vector{-1, 0}));     // (4 1)
  const auto both = sluice::stack(-1, mixed, picked);                         // ((5 4) (6 1))
  const auto running = sluice::scan_axis(both, 0, sluice::maximum<float>());  // ((5 4) (6 4))

  const floats item{1, 2, 4};
  CHECK(both.dims() == sluice::dims{2, 2});
  CHECK(results_of(x, both, item, 4) == floats{5, 4, 6, 1});
  CHECK(results_of(x, running, item, 4, {}) == floats{5, 4, 6, 4});
  CHECK(results_of(x, sluice::concatenate(0, picked, sluice::table(floats{9}), x), item, 6) ==
        floats{4, 1, 9, 1, 2, 4});
  const sluice::parameter<float[]> weights(floats{1, 1, 0, 0, 0, 2});
  CHECK(results_of(x, sluice::linalg::matmul(weights, x, {2, 3}), item, 2) == floats{3, 8});
  CHECK(mixed.shape() == sluice::shape{2, 1});

  const auto refuses = [](const char* words, const std::function<void()>& define) {
    return test::contains(test::error_from(define), words);
  };
  CHECK(refuses("as many as the rows", [&] { sluice::linalg::matmul(mix, x); }));
  CHECK(refuses("index 3 lies outside an axis of 3", [&] { sluice::take(x, sluice::table(std::vector{3})); }));
  CHECK(refuses("cannot join 'x' of dimensions (3,)", [&] { sluice::stack(0, x, picked); }));
  CHECK(refuses("no axis 2", [&] { sluice::stack(2, x, x); }));
}

TEST_CASE("the ranges of a covariance are merged" * doctest::test_suite("simulated")) {
  constexpr std::size_t items = 1001;
  std::vector<double> values;
  for (std::size_t at = 0; at < items; ++at) {
    values.insert(values.end(), {1e12 + static_cast<double>(at), -2 * static_cast<double>(at)});
  }
  const auto x = sluice::input<double>("x", 2);
  const auto found = results_of(x, sluice::linalg::covariance(x), values, 4, on_two_devices());
  const double factors[] = {1, -2, -2, 4};
  for (std::size_t at = 0; at < 4; ++at) {
    CHECK(found[at] == doctest::Approx(factors[at] * items * (items + 1) / 12).epsilon(1e-13));
  }
}

TEST_CASE("items that only warm a range up cannot fail a look-up" * doctest::test_suite("simulated")) {
  floats ramp(1000);
  for (std::size_t at = 0; at < ramp.size(); ++at) ramp[at] = static_cast<float>(at + 1);
  const auto x = sluice::input<float>("x");
  const auto steps = sluice::cast<int>(sluice::fir(x, sluice::table(floats{1, -1})));
  const auto names = sluice::take(sluice::table(floats{7, 8}), steps);
  CHECK(results_of(x, names, ramp, ramp.size(), on_two_devices()) == floats(ramp.size(), 8));
}
