// The filters that are built on transforms, against their definitions.
#include <doctest/doctest.h>

#include "fft/reference.hpp"
#include "sluice/fft/fft.hpp"
#include "sluice/sluice.hpp"

namespace {

using namespace sluice;
using test::numbers;
using cf = std::complex<float>;
using cd = std::complex<double>;

/// Enough for overlap-save to be the cheaper method on every device and with either CPU library.
constexpr std::size_t long_filter = 1600;

template <class T, class Tap>
any_pipeline convolution(const std::vector<Tap>& taps, std::size_t channels, std::size_t decimation) {
  const auto x = input<T>("x", channels);
  return pipeline(inputs(x), outputs(fft::convolve(x, table(taps), decimation)));
}

template <class T, class Tap>
any_pipeline direct(const std::vector<Tap>& taps, std::size_t channels, std::size_t decimation) {
  const auto x = input<T>("x", channels);
  return pipeline(inputs(x), outputs(fir(x, table(taps), decimation)));
}

/// `fir`, which has tests of its own against the definition, is the reference: it is quick enough for many blocks.
template <class T, class Tap>
void check_convolution(const std::vector<T>& x, std::size_t tap_count, std::size_t channels, std::size_t decimation) {
  using Out = decltype(T{} * Tap{});
  INFO(x.size(), " values in ", channels, " channels of ", sizeof(T), " bytes, ", tap_count, " taps of ", sizeof(Tap),
       " bytes, every ", decimation);
  const std::vector<Tap> taps = test::noise_of<Tap>(tap_count, tap_count);
  const auto result = [&](const any_pipeline& of, const schedule& how) {
    return test::widened(test::result_of<Out>(of, x, how));
  };
  const numbers wanted = result(direct<T>(taps, channels, decimation), {.device = device::cpu()});
  const any_pipeline tested = convolution<T>(taps, channels, decimation);
  const double tolerance =
      2 * std::numeric_limits<decltype(std::abs(T{}))>::epsilon() * static_cast<double>(tap_count + 8);
  const numbers whole = result(tested, {.device = test::accelerator(), .chunk = sluice::whole});
  CHECK(test::largest_error(whole, wanted) < tolerance);
  test::for_random_schedules(tap_count + x.size(), 2, x.size() / channels, [&](schedule how) {
    how.chunk = std::max(*how.chunk, x.size() / channels / 20);
    CHECK(test::largest_error(result(tested, how), whole) <= (test::on_gpu() ? tolerance : 0));
  });
}

/// With a NaN, a gap of them, and infinities of both signs within one filter's reach.
template <class T>
std::vector<T> damaged(std::vector<T> x) {
  constexpr float infinity = std::numeric_limits<float>::infinity();
  x[x.size() / 9] = std::numeric_limits<float>::quiet_NaN();
  std::fill_n(x.begin() + x.size() / 2, 500, T{infinity} * T{} * T{});
  x[x.size() * 3 / 4] = infinity;
  x[x.size() * 3 / 4 + 600] = -infinity;
  x.back() = infinity;
  return x;
}

template <class T, class Tap>
void check_types(std::size_t channels, std::size_t decimation) {
  const std::vector<T> x = test::noise_of<T>(40'001 * channels, channels);
  check_convolution<T, Tap>(damaged(x), long_filter * decimation, channels, decimation);
}

TEST_CASE("a convolution gives fir's outputs, and spoils the same ones") {
  check_types<float, float>(1, 1);
  check_types<float, float>(3, 2);
  check_types<cf, float>(1, 1);
  check_types<cf, cf>(2, 3);
  check_types<float, cf>(1, 1);
  check_types<double, double>(2, 1);
  check_types<cd, double>(1, 2);
  check_types<double, cd>(1, 1);
  check_types<cd, cd>(1, 1);
}

TEST_CASE("it does so for any number of taps, and to the end of an input of any length") {
  for (const std::size_t taps : {1, 60, 200, 500})
    check_convolution<cf, float>(test::noise_of<cf>(9000, 1), taps, 1, 1);
  constexpr std::size_t block = 8192 - long_filter + 1;
  for (const std::size_t items : {std::size_t{0}, std::size_t{1}, block - 1, block, block + 1, 2 * block}) {
    check_convolution<cf, float>(test::noise_of<cf>(items, 2), long_filter, 1, 1);
  }
}

TEST_CASE("it does so in each length of block that is one kernel" * doctest::test_suite("gpu")) {
  for (const std::size_t taps : {129, 1000, 2049, 5000}) {
    check_convolution<cf, float>(damaged(test::noise_of<cf>(150'001, 8)), taps, 1, 1);
    check_convolution<float, float>(test::noise(150'001, 9), taps, 1, 1);
  }
}

TEST_CASE("it does so in a long device array, of which it reads nothing outside" * doctest::test_suite("gpu")) {
  const sluice::schedule how{.device = test::accelerator()};
  std::vector<float> x = test::noise(9'000'001, 4);
  x[3000] = 1e30F;  // The second stretch of the first row has it in its history.
  std::vector<float> guarded(x.size() + 10'000, std::numeric_limits<float>::quiet_NaN());
  std::ranges::copy(x, guarded.begin() + 5000);
  const sluice::device_array<float> stored(guarded, how.device);
  const sluice::device_span<const float> given = stored.span().subspan(5000, x.size());
  const auto in = sluice::input<float>("x");
  const auto taps = sluice::table(test::noise(1000, 5));
  const sluice::pipeline tested(sluice::inputs(in), sluice::outputs(sluice::fft::convolve(in, taps)));
  sluice::device_array<float> result(x.size(), how.device);
  CHECK(tested.run({given}, {result}, how).chunks == 2);
  const sluice::pipeline direct(sluice::inputs(in), sluice::outputs(sluice::fir(in, taps)));
  const auto is_near = [](float found, float wanted) {
    return std::abs(found - wanted) < 1e-2 + 1e-5 * std::abs(wanted);
  };
  CHECK(std::ranges::equal(result.to_vector(), test::result_of<float>(direct, x, how), is_near));
}

TEST_CASE("it does so where a chunk is more than a GPU transforms at once" * doctest::test_suite("gpu")) {
  check_convolution<cf, float>(damaged(test::noise_of<cf>(4'500'000, 7)), 400, 2, 1);
}

TEST_CASE("it matches the definition, and explains its blocks") {
  const std::vector<cf> x = test::noise_of<cf>(9000, 3);
  const std::vector<float> taps = test::noise(long_filter, 4);
  const any_pipeline tested = convolution<cf>(taps, 1, 1);
  const schedule how{.device = test::accelerator()};
  const numbers wanted = test::upfirdn(test::widened(x), test::widened(taps), 1, 1, 1);
  CHECK(test::relative_rms(test::result_of<cf>(tested, x, how), wanted) < 1e-6);
  std::vector<cf> y;
  CHECK(test::contains(tested.explain(std::array{any_input(x)}, std::array{any_output(y)}, how).text,
                       how.device.kind() == device_kind::cuda
                           ? "fir = blocks of 8192 points"
                           : "fir = blocks of 8192 points on a CPU, blocks of 8192 points on a GPU"));
}

TEST_CASE("a fill value near the largest float changes only the outputs that it reaches") {
  constexpr std::size_t filled = 3000;
  std::vector<float> x = test::noise(9000, 5);
  x[filled] = 9.97e36F;
  const std::vector<float> taps = test::noise(long_filter, 6);
  const numbers wanted = test::upfirdn(test::widened(x), test::widened(taps), 1, 1, 1);
  const auto found = test::result_of<float>(convolution<float>(taps, 1, 1), x, {.device = test::accelerator()});
  REQUIRE(found.size() == wanted.size());
  std::size_t wrong = 0;
  for (std::size_t at = 0; at < found.size(); ++at) {
    wrong += std::abs(found[at] - wanted[at].real()) < 1e-4 + 1e-6 * std::abs(wanted[at]) ? 0 : 1;
  }
  CHECK(wrong == 0);
}

template <class T, class Real>
void check_channelizer(std::size_t channels, std::size_t tap_count, std::size_t bins, double tolerance) {
  INFO(channels, " channels, ", tap_count, " taps, ", bins, " bins");
  const std::size_t items = tap_count + 12 * bins + 3;
  const std::vector<T> x = test::noise_of<T>(items * channels, bins);
  const std::vector<Real> taps = test::noise_of<Real>(tap_count, tap_count);
  numbers wanted;
  for (std::size_t start = 0; start + tap_count <= items; start += bins) {
    for (std::size_t channel = 0; channel < channels; ++channel) {
      for (std::size_t bin = 0; bin < (std::is_same_v<T, Real> ? bins / 2 + 1 : bins); ++bin) {
        wanted.emplace_back();
        for (std::size_t tap = 0; tap < tap_count; ++tap) {
          const double turns = static_cast<double>(bin * tap % bins) / static_cast<double>(bins);
          wanted.back() += cd(x[(start + tap) * channels + channel]) * static_cast<double>(taps[tap]) *
                           std::polar(1.0, -2 * std::numbers::pi * turns);
        }
      }
    }
  }
  const auto samples = input<T>("x", channels);
  const pipeline tested(inputs(samples), outputs(fft::channelize(samples, table(taps), bins)));
  test::for_random_schedules(bins, 4, items, [&](const schedule& how) {
    CHECK(test::relative_rms(test::result_of<std::complex<Real>>(tested, x, how), wanted) < tolerance);
  });
}

TEST_CASE("a channelizer matches its definition") {
  check_channelizer<cf, float>(8, 128, 32, 2e-6);
  check_channelizer<float, float>(1, 50, 15, 2e-6);
  check_channelizer<cd, double>(1, 5, 8, 1e-14);
  check_channelizer<double, double>(3, 48, 16, 1e-14);
}

TEST_CASE("the manual's examples have the shapes that it states") {
  const auto stereo = sluice::input<float>("stereo", 2);
  const sluice::table mean(std::vector<float>(8, 1.0F / 8));
  const auto smooth = sluice::fir(stereo, mean);
  const auto quarter = sluice::fir(stereo, mean, 4);  // computes only items 0, 4, 8 and so on
  const sluice::table line(std::vector<float>{0.5F, 1, 0.5F});
  const auto doubled = sluice::resample(stereo, line, 2, 1);  // linear interpolation

  const auto dry = sluice::input<float>("dry");
  const sluice::table room(std::vector<float>(48'000, 1e-4F));
  const auto mixed = dry + sluice::fft::convolve(dry, room);

  const auto antennas = sluice::input<std::complex<float>>("antennas", 8);
  const sluice::table prototype(std::vector<float>(4 * 1024, 1.0F / 4096));
  const auto bands = sluice::fft::channelize(antennas, prototype, 1024);  // 8 channels of 1,024 bins an item

  for (const auto& each : {smooth, quarter, doubled}) CHECK(each.shape() == stereo.shape());
  CHECK(sluice::signal<float>(mixed).shape() == dry.shape());
  CHECK(bands.shape() == shape{8, 1024});
}

TEST_CASE("filters keep an item's dimensions, and transforms change only the last") {
  const auto image = input<float>("image", dims{3, 5, 8});
  const table taps(test::noise(long_filter, 8));
  CHECK(fir(image, taps).dims() == dims{3, 5, 8});
  CHECK(fft::convolve(image, taps).dims() == dims{3, 5, 8});
  CHECK(fft::forward(image).dims() == dims{3, 5, 5});
  CHECK(fft::inverse(fft::forward(image)).dims() == dims{3, 5, 5});
  CHECK(fft::inverse_real(fft::forward(image), 8).dims() == dims{3, 5, 8});
  CHECK(fft::channelize(image, taps, 16).dims() == dims{3, 5, 8, 9});
}

TEST_CASE("filters that make no sense are refused by name") {
  const auto x = input<float>("x");
  const table none(std::vector<float>{});
  const table one(std::vector<float>{1});
  CHECK(test::contains(test::error_from([&] { fft::convolve(x, none); }), "convolve needs a number of taps"));
  CHECK(test::contains(test::error_from([&] { fft::convolve(x, one, 0); }), "convolve needs a factor"));
  CHECK(test::contains(test::error_from([&] { fft::channelize(x, none, 4); }), "channelize needs a number of taps"));
  CHECK(test::contains(test::error_from([&] { fft::channelize(x, one, 0); }), "channelize needs a number of bins"));
}

}  // namespace
