// The typed forms of quantiles and image filters. The Python package's tests compare the stages with NumPy and SciPy.
#include <algorithm>
#include <cmath>

#include "flow/shapes.hpp"
#include "sluice/flow/ndimage.hpp"

namespace {

using floats = std::vector<float>;

/// Whole numbers, so that their quartiles are exact.
floats whole_floats(std::size_t count) {
  const test::ints given = test::integers(count, count);
  return {given.begin(), given.end()};
}

float quantile_by_sorting(const floats& all, std::ptrdiff_t first, std::ptrdiff_t end, float q) {
  floats own(all.begin() + std::max<std::ptrdiff_t>(first, 0), all.begin() + std::min(end, std::ssize(all)));
  std::ranges::sort(own);
  const float place = q * static_cast<float>(own.size() - 1);
  return std::lerp(own[std::floor(place)], own[std::ceil(place)], place - std::floor(place));
}

template <class T, class Y>
std::vector<typename Y::value_type> results_of(const sluice::signal<T>& x, const Y& y, const std::vector<T>& given) {
  std::vector<typename Y::value_type> found;
  sluice::pipeline(sluice::inputs(x), sluice::outputs(y)).run({given}, {found}, {.device = test::accelerator()});
  return found;
}

}  // namespace

TEST_CASE("quantiles of an axis, of groups and of windows are those of sorted values") {
  for (const std::ptrdiff_t size : {6, 40, 600}) {
    CAPTURE(size);
    const floats given = whole_floats(2 * size);
    const auto x = sluice::input<float>("x");
    const auto rows = sluice::input<float>("rows", size);
    const floats medians{quantile_by_sorting(given, 0, size, 0.5F), quantile_by_sorting(given, size, 2 * size, 0.5F)};
    test::check_everywhere(rows, sluice::quantile_axis(rows, -1, 0.5), given, medians, size);

    const floats groups{quantile_by_sorting(given, 0, size + 1, 0.75F),
                        quantile_by_sorting(given, size + 1, 2 * size, 0.75F)};
    test::check_everywhere(x, sluice::quantile_every(x, size + 1, 0.75, sluice::leftover::shorten), given, groups,
                           size);

    floats windows;
    for (std::ptrdiff_t at = 0; at < 2 * size; ++at) {
      windows.push_back(quantile_by_sorting(given, at - size / 2, at + size / 2, 0.25F));
    }
    test::check_everywhere(x, sluice::rolling_quantile(x, size, 0.25, true), given, windows, size);
  }
}

TEST_CASE("the image filters give SciPy's values") {
  const auto x = sluice::input<float>("x", {2, 3});
  const floats image{1, 5, 3, 9, 2, 4};
  CHECK(results_of(x, sluice::median_filter(x, {3, 3}), image) == floats{2, 3, 3, 5, 4, 4});
  CHECK(results_of(x, sluice::minimum_filter(x, {2, 2}), image) == floats{1, 1, 3, 1, 1, 2});
  CHECK(results_of(x, sluice::uniform_filter(x, {2, 2}), image) == floats{1, 3, 4, 5, 4.25F, 3.5F});
  CHECK(results_of(x, sluice::correlate(x, {3}, {-1, 0, 2}, {sluice::edge::zero, 10}), image) ==
        floats{0, 5, 15, -6, -1, 18});
  const floats blurred = results_of(x, sluice::gaussian_filter(x, {0, 0.5}), image);
  CHECK(blurred[0] == doctest::Approx(1.42739).epsilon(1e-5));
  CHECK(blurred[4] == doctest::Approx(2.96043).epsilon(1e-5));

  const auto bytes = sluice::input<std::uint8_t>("bytes", 4);
  CHECK(results_of(bytes, sluice::maximum_filter(bytes, {3}), {7, 1, 2, 0}) == std::vector<std::uint8_t>{7, 7, 2, 2});
}

TEST_CASE("quantiles and image filters refuse what does not fit") {
  const auto x = sluice::input<float>("x", 3);
  CHECK_THROWS_WITH(sluice::quantile_axis(x, 0, 1.5), doctest::Contains("from 0 to 1"));
  CHECK_THROWS_WITH(sluice::quantile_axis(x, 1, 0.5), doctest::Contains("cannot reduce axis 1"));
  CHECK_THROWS_WITH(sluice::rolling_quantile(x, 0, 0.5), doctest::Contains("not 0"));
  CHECK_THROWS_WITH(sluice::uniform_filter(x, {3, 3}), doctest::Contains("does not fit items"));
  CHECK_THROWS_WITH(sluice::correlate(x, {3}, {1, 2}), doctest::Contains("needs 3 weights"));
  CHECK_THROWS_WITH(sluice::gaussian_filter(x, {-1}), doctest::Contains("sigma"));
  CHECK_THROWS_WITH(sluice::uniform_filter(x, {3}, {sluice::edge::odd}), doctest::Contains("ends of a stream"));
}
