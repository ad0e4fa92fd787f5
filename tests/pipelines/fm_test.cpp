#include <doctest/doctest.h>

#include "parts/fm_design.hpp"
#include "parts/oscillator.hpp"
#include "pipelines/samples.hpp"

namespace {

using namespace sluice;
using std::numbers::pi;
using radio = std::vector<std::complex<float>>;

/// Adds a station whose carrier moves by 75 kHz for audio of 1.
void transmit(radio& air, const std::vector<double>& audio, double carrier_hz, double rate_hz) {
  air.resize(audio.size());
  double turns = 0;
  for (std::size_t at = 0; at < audio.size(); ++at) {
    turns += (carrier_hz + 75e3 * audio[at]) / rate_hz;
    turns -= std::floor(turns);
    air[at] += std::polar(0.4F, static_cast<float>(2 * pi * turns));
  }
}

std::vector<double> tone(double frequency_hz, double rate_hz, double seconds) {
  std::vector<double> audio(static_cast<std::size_t>(rate_hz * seconds));
  for (std::size_t at = 0; at < audio.size(); ++at) {
    audio[at] = std::sin(2 * pi * frequency_hz * static_cast<double>(at) / rate_hz);
  }
  return audio;
}

struct fit {
  double amplitude;
  double above_the_rest_db;
};

/// Measures the 1 kHz tone in the last 50 ms.
fit fit_tone(const test::numbers& audio, double rate_hz) {
  const auto heard = std::span(audio).last(static_cast<std::size_t>(rate_hz / 20));
  const auto size = static_cast<double>(heard.size());
  std::complex<double> phasor;
  double power = 0;
  for (std::size_t at = 0; at < heard.size(); ++at) {
    phasor += heard[at] * std::polar(2 / size, 2 * pi * 1000 * static_cast<double>(at) / rate_hz);
    power += std::norm(heard[at]) / size;
  }
  return {std::abs(phasor), 10 * std::log10(std::norm(phasor) / std::abs(2 * power - std::norm(phasor)))};
}

TEST_CASE("fm recovers a tone 50 dB above noise and distortion, beside another station") {
  struct setting {
    double rate_hz;
    double shift_hz;
    double audio_rate_hz;
  };
  for (const setting& each :
       {setting{2.4e6, 300e3, 48e3}, {2.048e6, -412'345, 44.1e3}, {1e6, 0, 8e3}, {250e3, 0, 48e3}}) {
    INFO("at ", each.rate_hz, " samples a second");
    radio air;
    transmit(air, tone(1000, each.rate_hz, 0.06), each.shift_hz, each.rate_hz);
    if (each.rate_hz >= 1e6) transmit(air, tone(1700, each.rate_hz, 0.06), each.shift_hz + 200e3, each.rate_hz);
    const test::samples input = test::samples_of(air, {.type = io::sample_type::cf32, .rate_hz = each.rate_hz});
    const ready::job job = ready::fm(input.format, {.shift_hz = each.shift_hz, .audio_rate_hz = each.audio_rate_hz});
    CHECK(job.output.rate_hz == each.audio_rate_hz);
    test::for_random_schedules(1, 2, air.size(), [&](const schedule& how) {
      const test::numbers audio = test::numbers_from(job, input, how);
      REQUIRE(audio.size() == static_cast<std::size_t>(std::round(0.06 * each.audio_rate_hz)));
      CHECK(job.output.shape == std::vector<std::uint64_t>{audio.size()});
      const fit heard = fit_tone(audio, each.audio_rate_hz);
      CHECK(heard.above_the_rest_db > 50);
      CHECK(std::abs(heard.amplitude - 1 / std::hypot(1, 2 * pi * 1000 * 75e-6)) < 0.002);
    });
  }
}

std::vector<double> interpolated(const test::numbers& x, int factor) {
  constexpr int reach = 12;
  std::vector<double> kernel(2 * reach * factor);
  for (int at = 0; at < std::ssize(kernel); ++at) {
    const double angle = pi * (at - reach * factor) / factor;
    kernel[at] = angle == 0 ? 1 : std::sin(angle) / angle * (1 + std::cos(angle / reach)) / 2;
  }
  std::vector<double> y(x.size() * factor + kernel.size());
  for (std::size_t at = 0; at < x.size(); ++at) {
    const double sample = x[at].real();
    double* sum = &y[at * factor];  // Pointers are several times as fast as indices in the builds with sanitizers.
    for (const double *tap = kernel.data(), *end = tap + kernel.size(); tap != end; ++tap) *sum++ += sample * *tap;
  }
  return y;
}

TEST_CASE("fm recovers speech" * doctest::test_suite("data")) {
  constexpr double rate_hz = 384e3;
  const std::vector<double> speech = interpolated(test::numbers_of(test::recording("wav/jfk.wav")), 24);
  std::vector<double> emphasised(speech.size());
  for (std::size_t at = 1; at < speech.size(); ++at) {
    emphasised[at] = 0.5 * ((speech[at] + speech[at - 1]) / 2 + 75e-6 * rate_hz * (speech[at] - speech[at - 1]));
  }
  radio air;
  transmit(air, emphasised, 60e3, rate_hz);
  const test::samples input = test::samples_of(air, {.type = io::sample_type::cf32, .rate_hz = rate_hz});
  const auto audio = test::result_of<float>(ready::fm(input.format, {.shift_hz = 60e3}), input, test::usual_schedule());
  REQUIRE(audio.size() == speech.size() / 8);

  const auto error_at = [&](std::size_t delay, std::size_t stride) {
    std::vector<double> got;
    std::vector<double> wanted;
    for (std::size_t at = 1000; at < audio.size(); at += stride) {
      got.push_back(audio[at]);
      wanted.push_back(0.5 * speech[8 * at - delay]);
    }
    return std::pair(test::relative_rms(got, wanted), delay);
  };
  auto best = error_at(0, 501);
  for (std::size_t delay = 1; delay < 500; ++delay) best = std::min(best, error_at(delay, 501));
  CHECK(error_at(best.second, 1).first < 0.003);
}

TEST_CASE("the oscillator keeps its phase for five billion samples") {
  constexpr std::uint64_t rate_hz = 2'400'000;
  constexpr std::uint64_t shift_hz = 1'123'457;
  const ready::oscillator tune{ready::design_fm(rate_hz, {.shift_hz = shift_hz}).phase_step};
  for (const std::uint64_t position : {1ULL, 4'294'967'297ULL, 5'000'000'003ULL}) {
    const complex<float> got = tune(complex<float>(1), position);
    const double wanted = -2 * pi * static_cast<double>(position * shift_hz % rate_hz) / rate_hz;
    CHECK(std::abs(std::complex<double>(got.re, got.im) - std::polar(1.0, wanted)) < 1e-5);
  }
}

TEST_CASE("fm refuses what it cannot receive") {
  const auto refusal = [](const ready::fm_options& options, std::optional<double> rate_hz = 1e6) {
    return test::error_from([&] { ready::fm({.type = io::sample_type::cf32, .rate_hz = rate_hz}, options); });
  };
  CHECK(test::contains(refusal({}, std::nullopt), "give --rate"));
  CHECK(refusal({.discriminator = true}, std::nullopt).empty());
  CHECK(test::contains(refusal({.shift_hz = 600e3}), "--shift is 600000 Hz, but the input reaches only 500000 Hz"));
  CHECK(test::contains(refusal({.bandwidth_hz = 0}), "--bandwidth is 0"));
  CHECK(test::contains(refusal({.bandwidth_hz = 1e-3}), "--bandwidth is too low"));
  CHECK(test::contains(refusal({.deviation_hz = NAN}), "--deviation is nan"));
  CHECK(test::contains(refusal({.deemphasis_seconds = -1}), "--deemphasis is -1"));
  CHECK(test::contains(refusal({.audio_rate_hz = 1e-3}), "--audio-rate is too low"));
  CHECK(test::contains(refusal({.audio_rate_hz = 1e12}), "give at most"));
}

}  // namespace
