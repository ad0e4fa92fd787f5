#include <doctest/doctest.h>

#include <cmath>
#include <random>

#include "plot/axis.hpp"
#include "plot/frequency.hpp"
#include "support/printable.hpp"

using namespace sluice::plot::detail;

namespace {

std::string reading(const axis& along, double max_intervals = 5) {
  const scale marks = round_ticks(along, max_intervals);
  std::string text = marks.caption + ':';
  for (const tick& mark : marks.ticks) text += ' ' + mark.label;
  return text;
}

double value_of(const std::string& label) {
  const std::string minus = "−";
  return label.starts_with(minus) ? -std::stod(label.substr(minus.size())) : std::stod(label);
}

}  // namespace

TEST_CASE("ticks are round, in the unit that suits them") {
  CHECK(reading({"f", unit::hertz, 0, 8000}) == "f (kHz): 0 2 4 6 8");
  CHECK(reading({"f", unit::hertz, 433.82e6, 434.02e6}) == "f (MHz): 433.85 433.90 433.95 434.00");
  CHECK(reading({"f", unit::hertz, 1089e6, 1091e6}, 2) == "f (MHz): 1089 1090 1091");
  CHECK(reading({"t", unit::seconds, 0, 45e-6}) == "t (µs): 0 10 20 30 40");
  CHECK(reading({"t", unit::seconds, 0, 3600}) == "t (min): 0 20 40 60");
  CHECK(reading({"p", unit::decibels, -93, 4}) == "p (dB): −80 −60 −40 −20 0");
  CHECK(reading({"n", unit::samples, 0, 2}, 20) == "n: 0 1 2");
  CHECK(reading({"n", unit::samples, 0, 4.2e9}) == "n (×10⁹): 0 1 2 3 4");
  CHECK(reading({"a", unit::none, -3e-11, 3e-11}) == "a (×10⁻¹²): −20 0 20");
  CHECK(reading(axis_around("a", unit::none, 7, 7)) == "a: 6.5 7.0 7.5");
}

TEST_CASE("every label names the value at its tick") {
  for (int seed = 0; seed < 1000; ++seed) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    std::uniform_real_distribution<double> uniform;
    const double low = (uniform(random) - 0.5) * 1000;
    const double length = std::pow(10, 9 * uniform(random) - 6);
    const scale marks = round_ticks({"", unit::decibels, low, low + length}, 8);
    REQUIRE(marks.ticks.size() >= 3);
    REQUIRE(marks.ticks.size() <= 9);
    for (const auto& [fraction, label] : marks.ticks) {
      REQUIRE(std::abs(value_of(label) - (low + fraction * length)) < length * 1e-5);
      REQUIRE(std::abs(fraction - 0.5) < 0.50001);
    }
  }
}

TEST_CASE("bins lie where NumPy's rfftfreq and shifted fftfreq put them") {
  const auto ends = [](const sluice::plot::frequency_bins& bins, std::optional<double> rate_hz) {
    const axis along = frequency_axis(bins, {.rate_hz = rate_hz}, 0);
    return std::pair<double, double>(along.low, along.high);
  };
  CHECK(ends({8, false}, 80) == std::pair(0.0, 40.0));
  CHECK(ends({5, false}, 50) == std::pair(0.0, 20.0));
  CHECK(ends({8, true, 1000}, 80) == std::pair(960.0, 1030.0));
  CHECK(ends({5, true}, 50) == std::pair(-20.0, 20.0));
  CHECK(ends({8, true, 1000}, std::nullopt) == std::pair(-0.5, 0.375));
}

TEST_CASE("text keeps what is printable and marks the rest") {
  using namespace std::string_view_literals;
  using sluice::printable;
  CHECK(printable("<b>%s & µ€𝄞") == "<b>%s & µ€𝄞");
  CHECK(printable("a\0b\n"sv) == R"(a\x00b\x0a)");
  CHECK(printable("caf\xE9 \xE2\x82") == R"(caf\xe9 \xe2\x82)");
  CHECK(printable("\xC0\xAF") == R"(\xc0\xaf)");
  CHECK(printable("\xED\xA0\x80|\xEF\xBF\xBF|\xF4\x90\x80\x80") == R"(\xed\xa0\x80|\xef\xbf\xbf|\xf4\x90\x80\x80)");
  CHECK(printable("µµµ", 2) == "µµ…");
}
