#include "sluice/plot/figure.hpp"

#include <cairo.h>
#include <doctest/doctest.h>
#include <malloc.h>

#include <cfloat>
#include <cmath>
#include <cstring>
#include <functional>
#include <random>

#include "plot/chart.hpp"
#include "plot/summary.hpp"
#include "sluice/error.hpp"

using namespace sluice::plot;
using detail::colour;
using detail::extent;
using values = std::vector<double>;

// fontconfig keeps its configuration until the process ends, behind offsets that the leak checker cannot follow.
extern "C" const char* __lsan_default_suppressions() { return "leak:libfontconfig"; }

namespace {

const options small{.width_pixels = 480, .height_pixels = 480};

const std::array<std::function<std::unique_ptr<figure>(const options&)>, 3> every_kind{
    [](const options& settings) { return spectrum({.fft_size = 32}, settings); },
    [](const options& settings) { return waterfall({.fft_size = 8, .two_sided = true}, 8, settings); },
    [](const options& settings) { return waveform(settings); }};

std::vector<std::byte> draw(const std::unique_ptr<figure>& plot, const values& data) {
  plot->add(data);
  return plot->png();
}

/// A decoded PNG file.
class picture {
 public:
  explicit picture(std::span<const std::byte> file)
      : surface_(cairo_image_surface_create_from_png_stream(take_bytes, &file), &cairo_surface_destroy) {
    REQUIRE(cairo_surface_status(surface_.get()) == CAIRO_STATUS_SUCCESS);
  }

  [[nodiscard]] int width() const { return cairo_image_surface_get_width(surface_.get()); }

  struct region {
    extent x, y;
  };

  /// The box around the pixels that match, among those left of `x_limit` and above `y_limit`.
  [[nodiscard]] region find(const std::function<bool(colour)>& matches, int x_limit = 480, int y_limit = 480) const {
    const auto* const pixels = reinterpret_cast<const colour*>(cairo_image_surface_get_data(surface_.get()));
    region found;
    for (int y = 0; y < y_limit; ++y) {
      for (int x = 0; x < x_limit; ++x) {
        if (!matches(pixels[y * width() + x] & 0xFFFFFF)) continue;
        found.x.add(x);
        found.y.add(y);
      }
    }
    return found;
  }

 private:
  static cairo_status_t take_bytes(void* from, unsigned char* into, unsigned int size) {
    auto& file = *static_cast<std::span<const std::byte>*>(from);
    if (size > file.size()) return CAIRO_STATUS_READ_ERROR;
    std::memcpy(into, file.data(), size);
    file = file.subspan(size);
    return CAIRO_STATUS_SUCCESS;
  }

  std::unique_ptr<cairo_surface_t, decltype(&cairo_surface_destroy)> surface_;
};

bool is_blue(colour pixel) { return (pixel & 0xFF) > (pixel >> 16) + 50; }

double fraction_along(const extent& whole, double position) {
  return (position - whole.least) / (whole.greatest - whole.least);
}

/// How far along the first channel's curve its highest point is.
double peak_fraction(const picture& drawn) {
  const auto curve = drawn.find(is_blue);
  REQUIRE(curve.y.greatest - curve.y.least > 300);
  return fraction_along(curve.x, drawn.find(is_blue, 480, static_cast<int>(curve.y.least) + 5).x.least);
}

}  // namespace

TEST_CASE("one high value among very many is drawn where it belongs") {
  values data(300'001, 1e-6);
  data[90'000] = 1;
  CHECK(std::abs(peak_fraction(picture(draw(waveform(small), data))) - 0.3) < 0.01);
  CHECK(std::abs(peak_fraction(picture(draw(spectrum({.fft_size = 600'000}, small), data))) - 0.3) < 0.01);

  values rows(3000 * 1000, 1e-6);
  rows[2100 * 1000 + 250] = 1;
  const picture drawn(draw(waterfall({.fft_size = 1000, .two_sided = true}, 1000, small), rows));
  constexpr int left_of_colour_bar = 375;
  const auto panel = drawn.find([](colour pixel) { return pixel == detail::heat_colour(0); }, left_of_colour_bar);
  const auto peak = drawn.find([](colour pixel) { return pixel == detail::heat_colour(1); }, left_of_colour_bar);
  CHECK(std::abs(fraction_along(panel.x, peak.x.least) - 0.25) < 0.01);
  CHECK(std::abs(fraction_along(panel.y, peak.y.least) - 0.7) < 0.01);
}

TEST_CASE("the history shows every step in some pixel, whatever the length") {
  for (const std::uint64_t steps : {1, 5, 15, 16, 17, 31, 32, 33, 100}) {
    for (std::uint64_t marked = 0; marked < steps; ++marked) {
      detail::history<extent> rows(16, 1);
      for (std::uint64_t step = 0; step < steps; ++step) {
        rows.current()[0].add(step == marked ? 1 : 0);
        rows.finish_step();
      }
      extent seen;
      for (int pixel = 0; pixel < 7; ++pixel) seen.merge(rows.summary({std::uint64_t(pixel), 7, steps}, 0));
      REQUIRE(seen.greatest == 1);
    }
  }
}

TEST_CASE("a spectrum shows the mean of its rows") {
  CHECK(draw(spectrum({.fft_size = 4}, small), {1, 8, 3, 3, 0, NAN}) ==
        draw(spectrum({.fft_size = 4}, small), {2, 4, 3, NAN}));
}

TEST_CASE("a figure cannot tell how its values were cut, or whether they were floats") {
  std::mt19937 random(1);
  std::vector<float> data(40'003);
  for (float& each : data) each = std::exponential_distribution<float>()(random);
  options settings = small;
  settings.channels = 3;
  for (const auto& make : every_kind) {
    const auto in_pieces = make(settings);
    for (std::span<const float> rest = data; !rest.empty();) {
      const std::size_t count = std::min<std::size_t>(random() % 3000, rest.size());
      in_pieces->add(rest.first(count));
      rest = rest.subspan(count);
    }
    CHECK(in_pieces->png() == draw(make(settings), {data.begin(), data.end()}));
  }
}

TEST_CASE("adding values takes no more memory") {
  const values block(100'000, 1.0);
  const auto heap_bytes = [] { return mallinfo2().uordblks + mallinfo2().hblkhd; };
  for (const auto& make : every_kind) {
    const auto plot = make(small);
    const std::size_t before = heap_bytes();
    for (int i = 0; i < 10; ++i) plot->add(block);
    CHECK(heap_bytes() == before);
  }
}

TEST_CASE("awkward data is drawn, and does not pass for no data") {
  const std::vector<values> cases{{NAN, INFINITY, -INFINITY}, {3},         values(5000, 0.0),    values(5000, -7.0),
                                  {DBL_MAX, -DBL_MAX, 0},     {5e-324, 0}, {1e15, 1e15 + 0.125}, {1, NAN, 2, INFINITY}};
  for (const auto& make : every_kind) {
    const auto nothing = make(small)->png();
    CHECK(picture(nothing).width() == 480);
    for (const values& data : cases) {
      CAPTURE(data.front());
      const auto file = draw(make(small), data);
      CHECK(file != nothing);
      if (std::isfinite(data.front())) CHECK_FALSE(picture(file).find(is_blue).x.empty());
    }
  }
}

TEST_CASE("any bytes can be a title or a name, with any number of channels") {
  std::mt19937 random(2);
  for (const auto& make : every_kind) {
    options settings = small;
    settings.channels = 1000;
    const auto untitled = draw(make(settings), values(3000, 1.0));
    for (int i = 0; i < 10'000; ++i) settings.title += static_cast<char>(random());
    settings.channel_names = {settings.title, "", "\xEF\xBF\xBE"};
    CHECK(draw(make(settings), values(3000, 1.0)) != untitled);
  }
}

TEST_CASE("options that cannot be drawn are refused") {
  using doctest::Contains;
  using sluice::usage_error;
  for (const auto& make : every_kind) {
    CHECK_THROWS_WITH_AS(make({.channels = 0}), Contains("channel"), usage_error);
    CHECK_THROWS_WITH_AS(make({.rate_hz = 0}), Contains("rate"), usage_error);
    CHECK_THROWS_WITH_AS(make({.rate_hz = NAN}), Contains("rate"), usage_error);
    CHECK_THROWS_WITH_AS(make({.height_pixels = -1}), Contains("-1"), usage_error);
  }
  CHECK_THROWS_WITH_AS((void)spectrum({}), Contains("FFT size"), usage_error);
  CHECK_THROWS_WITH_AS((void)spectrum({8, true, INFINITY}, {.rate_hz = 1}), Contains("centre"), usage_error);
  CHECK_THROWS_WITH_AS((void)waterfall({8}, 0), Contains("apart"), usage_error);
}
