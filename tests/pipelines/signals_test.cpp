// Each signal pipeline against a sequential reference, for every type of sample.
#include <doctest/doctest.h>

#include <algorithm>

#include "pipelines/samples.hpp"

namespace {

using namespace sluice;
using enum sluice::element_type;
using test::numbers;
using test::samples;

constexpr std::size_t frame_count = 700;

/// Calls `check` with seeded samples of each type, scaled and not, and a random schedule.
template <class Check>
void for_all_types(std::uint64_t seed, std::size_t most_channels, const Check& check) {
  std::mt19937_64 random(seed);
  for (const io::sample_type type : test::all_types()) {
    for (const bool scaled : {false, true}) {
      const io::stream_format format{.type = type, .channels = 1 + random() % most_channels, .scaled = scaled};
      const schedule how = test::random_schedule(random, frame_count);
      INFO(io::name_of(type), ", scaled ", scaled, ", channels ", format.channels, ", ", test::describe(how));
      check(test::random_samples(format, frame_count, random()), how, random);
    }
  }
}

double tolerance_for(const samples& input) { return component_of(input.format.type) == f64 ? 1e-13 : 2e-6; }

std::uint64_t values_in(const io::stream_format& format) {
  std::uint64_t count = 1;
  for (const std::uint64_t length : format.shape.value()) count *= length;
  return count;
}

ready::channel_stats two_pass_stats(const std::vector<double>& values) {
  long double sum = 0;
  for (const double value : values) sum += value;
  const long double mean = sum / values.size();
  long double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  const auto [least, most] = std::ranges::minmax(values);
  return {values.size(), 0, least, most, static_cast<double>(mean), static_cast<double>(squares / values.size())};
}

void check_stats(const ready::channel_stats& got, const ready::channel_stats& wanted) {
  CHECK(got.count == wanted.count);
  CHECK(got.min == wanted.min);
  CHECK(got.max == wanted.max);
  CHECK(std::abs(got.mean - wanted.mean) <= 1e-11 * std::abs(wanted.mean) + 1e-15 * std::sqrt(wanted.variance));
  CHECK(std::abs(got.variance - wanted.variance) <= 1e-11 * wanted.variance);
}

std::vector<ready::channel_stats> stats_of(const samples& input, const schedule& how) {
  return test::result_of<ready::channel_stats>(ready::stats(input.format), input, how);
}

TEST_CASE("stats describes each channel, and I and Q apart") {
  for_all_types(1, 3, [](const samples& input, const schedule& how, auto&) {
    const std::size_t parts = is_complex(input.format.type) ? 2 : 1;
    const numbers x = test::numbers_of(input);
    const auto got = stats_of(input, how);
    REQUIRE(got.size() == input.format.channels * parts);
    for (std::size_t column = 0; column < got.size(); ++column) {
      std::vector<double> values;
      for (std::size_t at = column / parts; at < x.size(); at += input.format.channels) {
        values.push_back(column % parts == 0 ? x[at].real() : x[at].imag());
      }
      check_stats(got[column], two_pass_stats(values));
    }
  });
}

TEST_CASE("stats is not misled by a large offset, or by an outlier that comes first") {
  const std::vector<float> noise = test::noise(300'000, 2);
  std::vector<double> offset(noise.begin(), noise.end());
  std::vector<double> outlier = offset;
  for (double& value : offset) value += 1e9;
  outlier.front() = 1e9;
  for (const std::vector<double>& values : {offset, outlier}) {
    test::for_random_schedules(3, 4, values.size(), [&](const schedule& how) {
      check_stats(stats_of(test::samples_of(values, {f64}), how).at(0), two_pass_stats(values));
    });
  }
}

TEST_CASE("stats passes over a NaN anywhere in a long channel") {
  const std::vector<float> noise = test::noise(2000, 5);
  for (const std::ptrdiff_t at : {0, 1, 255, 256, 700, 2000}) {
    std::vector<float> values = noise;
    values.insert(values.begin() + at, NAN);
    for (const device& on : test::devices()) {
      const auto got = stats_of(test::samples_of(values, {f32}), {.device = on}).at(0);
      check_stats(got, two_pass_stats({noise.begin(), noise.end()}));
      CHECK(got.nan_count == 1);
    }
  }
}

TEST_CASE("stats counts NaNs apart, and says what is not finite") {
  const samples input = test::samples_of<float>({NAN, 1, NAN, 1, INFINITY, NAN, 3, 2, NAN}, {f32, 3});
  for (const device& on : test::devices()) {
    const auto got = stats_of(input, {.device = on});
    check_stats(got.at(0), two_pass_stats({1, 3}));
    CHECK(got[0].nan_count == 1);
    CHECK((got.at(1).count == 3 && got[1].min == 1 && std::isinf(got[1].mean) && std::isnan(got[1].variance)));
    CHECK((got.at(2).count == 0 && got[2].nan_count == 3 && std::isnan(got[2].min) && std::isnan(got[2].mean)));
    CHECK(stats_of({}, {.device = on}).at(0).count == 0);
  }
}

TEST_CASE("fir filters and keeps every Mth") {
  for_all_types(4, 3, [](const samples& input, const schedule& how, std::mt19937_64& random) {
    ready::fir_options options{.complex_taps = random() % 3 == 0, .decimate = 1 + random() % 5};
    options.taps = test::numbers_of(test::random_samples({options.complex_taps ? cf32 : f32}, 1 + random() % 40, 5));
    const numbers x = test::numbers_of(input);
    const std::size_t channels = input.format.channels;
    numbers wanted;
    for (std::size_t at = 0; at < x.size(); ++at) {
      if (at / channels % options.decimate != 0) continue;
      wanted.emplace_back();
      for (std::size_t tap = 0; tap < options.taps.size() && tap * channels <= at; ++tap) {
        wanted.back() += options.taps[tap] * x[at - tap * channels];
      }
    }
    const ready::job job = ready::fir(input.format, options);
    CHECK(test::relative_rms(test::numbers_from(job, input, how), wanted) < tolerance_for(input));
    CHECK(values_in(job.output) == wanted.size());
  });
}

/// The power in each bin of the frame that starts at `first`, in the order of the output.
std::vector<double> periodogram(const numbers& x, std::size_t first, const io::stream_format& format,
                                const ready::spectrum_options& options) {
  const std::size_t size = options.fft;
  numbers frame(size);
  double window_sum = 0;
  for (std::size_t at = 0; at < size; ++at) {
    const double sine = std::sin(std::numbers::pi * static_cast<double>(at) / static_cast<double>(size));
    const double weight = options.window == ready::window_kind::hann ? sine * sine : 1;
    frame[at] = x[first + at * format.channels] * weight;
    window_sum += weight;
  }
  std::vector<double> power;
  for (const auto bin : test::direct_dft(frame)) power.push_back(std::norm(bin / window_sum));
  if (is_complex(format.type)) {
    std::ranges::rotate(power, power.end() - std::ssize(power) / 2);
    return power;
  }
  for (std::size_t bin = size / 2 + 1; bin < size; ++bin) power[size - bin] += power[bin];
  power.resize(size / 2 + 1);
  return power;
}

std::vector<double> welch(const samples& input, const ready::spectrum_options& options) {
  const numbers x = test::numbers_of(input);
  const std::size_t channels = input.format.channels;
  const std::size_t hop = options.fft - options.overlap;
  const std::size_t frames = (x.size() / channels - options.fft) / hop + 1;
  const std::size_t per_row = options.average != 0 ? options.average : frames;
  std::vector<double> rows;
  for (std::size_t frame = 0; frame < frames - frames % per_row; ++frame) {
    for (std::size_t channel = 0; channel < channels; ++channel) {
      const std::vector<double> power = periodogram(x, frame * hop * channels + channel, input.format, options);
      rows.resize((frame / per_row + 1) * power.size() * channels);
      for (std::size_t bin = 0; bin < power.size(); ++bin) {
        rows[(frame / per_row * power.size() + bin) * channels + channel] += power[bin] / static_cast<double>(per_row);
      }
    }
  }
  return rows;
}

TEST_CASE("spectrum is Welch's, whole or in rows") {
  for_all_types(6, 3, [](const samples& input, const schedule& how, std::mt19937_64& random) {
    const ready::spectrum_options options{
        .fft = random() % 2 == 0 ? 15U : 64U,
        .overlap = random() % 12,
        .window = random() % 2 == 0 ? ready::window_kind::hann : ready::window_kind::boxcar,
        .average = random() % 2 * (1 + random() % 4),
        .fuse = random() % 4 != 0};
    const std::vector<double> wanted = welch(input, options);
    const ready::job job = ready::spectrum(input.format, options);
    CHECK(test::relative_rms(test::numbers_from(job, input, how), wanted) < tolerance_for(input));
    CHECK(values_in(job.output) == wanted.size());
  });
}

TEST_CASE("pulses finds each run, the one that is open at the end too") {
  for_all_types(7, 1, [](const samples& input, const schedule& how, std::mt19937_64& random) {
    const numbers x = test::numbers_of(input);
    const double threshold = 0.987 * std::norm(x.back());
    std::vector<ready::pulse> wanted;
    for (std::size_t at = 0; at < x.size(); ++at) {
      if (std::norm(x[at]) <= threshold) continue;
      if (wanted.empty() || wanted.back().start + wanted.back().length != at) wanted.push_back({at, 0, 0});
      ++wanted.back().length;
      wanted.back().peak = std::max(wanted.back().peak, std::norm(x[at]));
    }
    const auto got =
        test::result_of<ready::pulse>(ready::pulses(input.format, {threshold, random() % 2 == 0}), input, how);
    CHECK(std::ranges::equal(got, wanted, [](const ready::pulse& a, const ready::pulse& b) {
      return a.start == b.start && a.length == b.length && std::abs(a.peak - b.peak) <= 1e-14 * b.peak;
    }));
  });
}

TEST_CASE("the discriminator gives the angle between tuned samples") {
  for_all_types(8, 3, [](samples input, const schedule& how, auto&) {
    input.format.rate_hz = 1000;
    const numbers x = test::numbers_of(input);
    numbers wanted(x.size(), 1);
    for (std::size_t at = input.format.channels; at < x.size(); ++at) {
      const std::complex<double> turn = x[at] * conj(x[at - input.format.channels]);
      if (turn != 0.0) wanted[at] = std::polar(1.0, std::arg(turn) - 2 * std::numbers::pi * 0.123);
    }
    numbers got = test::numbers_from(ready::fm(input.format, {.shift_hz = 123, .discriminator = true}), input, how);
    for (auto& angle : got) angle = std::polar(1.0, angle.real());
    CHECK(test::relative_rms(got, wanted) < tolerance_for(input));
  });
}

TEST_CASE("ranges that run apart merge into the answer of one run") {
  const samples input = test::random_samples({.type = cu8, .scaled = true}, 5000, 9);
  const io::stream_format& format = input.format;
  const schedule how{.device = test::accelerator(), .chunk = 300};
  const auto in_ranges = [&](const ready::job& job) {
    const std::array from{any_input(input.bytes)};
    samples result{job.output};
    if (job.pipeline.outputs()[0].yield == yield::fixed) {
      result.bytes.resize(job.pipeline.output_items(0, 5000) * job.pipeline.outputs()[0].item_bytes());
    }
    std::vector<std::vector<std::byte>> partials;
    for (const extent range : job.pipeline.split(5000, 3)) {
      partials.push_back(job.pipeline.run_range(range, from, std::array{any_output(result.bytes)}, how).bytes);
    }
    job.pipeline.merge(partials, std::array{any_output(result.bytes)}, how);
    return result;
  };
  for (const ready::job& job : {ready::convert(format), ready::fir(format, {{1, 2, 3, 4}, false, 3}),
                                ready::spectrum(format, {.fft = 64, .overlap = 20}),
                                ready::spectrum(format, {.fft = 64, .overlap = 20, .average = 5})}) {
    CHECK(test::relative_rms(test::numbers_of(in_ranges(job)), test::numbers_from(job, input, how)) < 1e-6);
  }
  const ready::job pulses = ready::pulses(format, {0.05});
  CHECK(in_ranges(pulses).bytes == test::result_of<std::byte>(pulses, input, how));
  const samples merged = in_ranges(ready::stats(format));
  std::array<ready::channel_stats, 2> both{};
  REQUIRE(merged.bytes.size() == sizeof both);
  std::memcpy(both.data(), merged.bytes.data(), sizeof both);
  check_stats(both[1], stats_of(input, how).at(1));
  CHECK(ready::chain(format, format, format).pipeline.split(5000, 3).size() == 3);
  CHECK(test::contains(test::error_from([] { (void)ready::fm({.rate_hz = 1e6}).pipeline.split(5000, 3); }),
                       "'de-emphasis' is sequential"));
}

TEST_CASE("taps that are not finite, and a frame that is longer than the input, are refused") {
  const auto refusal = [](io::sample_type type, double tap) {
    return test::error_from([&] { (void)ready::fir({.type = type}, {.taps = {1, tap}}); });
  };
  CHECK(test::contains(refusal(io::sample_type::f64, NAN), "tap 2 of 2 is empty or not a number"));
  CHECK(test::contains(refusal(io::sample_type::f32, 1e300), "tap 2 of 2 is too large"));
  CHECK(refusal(io::sample_type::f64, 1e300).empty());
  const io::stream_format nine{.shape = std::vector<std::uint64_t>{9}};
  CHECK(test::contains(test::error_from([&] { (void)ready::spectrum(nine, {.fft = 1U << 26U}); }), "has 9 samples"));
}

TEST_CASE("what is left over is reported, and an input shorter than a frame is refused") {
  const ready::job job = ready::spectrum({.type = cf32, .channels = 2}, {.fft = 100, .overlap = 20, .average = 3});
  CHECK(job.output.shape == std::vector<std::uint64_t>{io::unknown_length, 100, 2});
  CHECK(job.check_length(260).empty());
  CHECK(job.check_length(347) == std::vector<std::string>{"7 samples left over after the last whole frame",
                                                          "dropped a partial row of 1 frame; a row takes 3"});
  CHECK(
      test::contains(test::error_from([&] { (void)job.check_length(99); }), "99 samples, fewer than one frame of 100"));
  CHECK(ready::stats({}).check_length(0).empty());
}

TEST_CASE("options that cannot work are refused by their flag") {
  using test::contains;
  using test::error_from;
  CHECK(contains(error_from([] { ready::fir({}, {}); }), "--taps holds no numbers"));
  CHECK(contains(error_from([] { ready::fir({}, {{1}, false, 0}); }), "--decimate is 0"));
  CHECK(contains(error_from([] { ready::spectrum({}, {}); }), "--fft is 0"));
  CHECK(contains(error_from([] { ready::spectrum({}, {.fft = SIZE_MAX}); }), "--fft is 18446744073709551615"));
  CHECK(contains(error_from([] { ready::spectrum({}, {.fft = 8, .overlap = 8}); }), "--overlap is 8"));
  CHECK(contains(error_from([] { ready::pulses({}, {NAN}); }), "--threshold"));
  CHECK(contains(error_from([] { ready::pulses({.channels = 2}, {}); }), "one channel, but the input has 2"));
}

}  // namespace
