// Known answers for real recordings. They come with the files, or from NumPy and SciPy in 64 bits.
#include <doctest/doctest.h>

#include <algorithm>
#include <cstdlib>
#include <future>

#include "pipelines/samples.hpp"
#include "sluice/fft/fft.hpp"
#include "sluice/flow/pipeline.hpp"
#include "sluice/flow/window.hpp"

namespace {

using namespace sluice;
using enum sluice::element_type;
using test::samples;

bool near(std::complex<double> got, std::complex<double> wanted, double relative) {
  return std::abs(got - wanted) <= relative * std::abs(wanted);
}

samples transponders() { return test::recording("iq/modes1.bin", cu8); }
samples pulsar() { return test::recording("astro/GBT_J1807-0847.dat", f32); }

void transponder_pulses(const schedule& how) {
  const samples input = transponders();
  const auto found = test::result_of<ready::pulse>(ready::pulses(input.format, {10000.0 / (255 * 255)}), input, how);
  std::uint64_t above = 0;
  for (const ready::pulse& each : found) above += each.length;
  CHECK(above == 25'343);
  CHECK(found.size() == 19'917);
  CHECK(found.at(0).start == 6'315);
}

void transponder_spectrum(const schedule& how) {
  const samples input = transponders();
  const ready::job job = ready::spectrum(input.format, {.fft = 1024, .window = ready::window_kind::boxcar});
  const auto power = test::result_of<float>(job, input, how);
  CHECK(std::ranges::max_element(power) - power.begin() == 990 - 512);
  CHECK(near(power.at(990 - 512) * 1024.0 * 1024, 3949.657, 1e-6));
}

void transponder_mean(const schedule& how) {
  const samples input = transponders();
  const auto y = test::numbers_from(ready::fir(input.format, {test::numbers(64, 1.0 / 64), false, 8}), input, how);
  double energy = 0;
  for (const auto value : y) energy += std::norm(value);
  CHECK(y.size() == 44'609);
  CHECK(near(y.at(1000), {-0.00392157, 0.00735294}, 2e-6));
  CHECK(near(energy, 18.769295, 1e-6));
}

void fsk_bits(const schedule& how) {
  const samples input = test::recording("iq/fsk.complex", cf32);
  const ready::job discriminator = ready::fm(input.format, {.discriminator = true});
  const samples angles{discriminator.output, test::result_of<std::byte>(discriminator, input, how)};
  const auto mean = test::result_of<float>(ready::fir(angles.format, {test::numbers(25, 1.0 / 25)}), angles, how);
  std::string bits;
  for (std::size_t bit = 0; bit < 177; ++bit) bits += mean.at(70 + 100 * bit) > 0 ? '1' : '0';
  CHECK(bits ==
        "10101010101010101010101010101010110001100010011011000110001001101111010011011100000111011001100011101110"
        "1111011110100100001001111001100110011100110100100011100111010011111100011");
}

void pulsar_stats(const schedule& how) {
  const samples input = pulsar();
  const auto got = test::result_of<ready::channel_stats>(ready::stats(input.format), input, how).at(0);
  CHECK(got.count == 131'072);
  CHECK(near(got.mean, 445'404.08956, 1e-10));
  CHECK(near(got.variance, 14'087'470.857, 1e-10));
}

void pulsar_transform(const schedule& how) {
  constexpr std::size_t length = 131'072;
  std::vector<double> x;
  for (const auto value : test::numbers_of(pulsar())) x.push_back(value.real());
  const auto stored = input<double>("IN");
  const auto frame = frames(stored, length);
  auto bins = test::result_of<std::complex<double>>({pipeline(inputs(stored), outputs(fft::forward(frame)))},
                                                    test::samples_of(x, {f64}), how);
  REQUIRE(bins.size() == length / 2 + 1);
  const auto weaker = [](auto a, auto b) { return std::norm(a) < std::norm(b); };
  CHECK(std::max_element(bins.begin() + 20, bins.end(), weaker) - bins.begin() == 131);

  // The file packs DC and Nyquist into its first bin, which would drown the others.
  test::numbers published = test::numbers_of(test::recording("astro/GBT_J1807-0847.fft", cf32));
  CHECK(near({bins.front().real(), bins.back().real()}, published.front(), 1e-6));
  bins.pop_back();
  bins.front() = published.front() = 0;
  CHECK(test::relative_rms(bins, published) < 8.2e-6);
}

using answer = void (*)(const schedule&);

/// Tiny chunks are bound by the time that it takes to issue them, so their answers are worked out side by side.
void check_answers(const std::vector<answer>& answers, std::size_t chunk, unsigned streams, bool accelerated) {
  std::vector<std::future<void>> running;
  running.reserve(answers.size());
  for (const answer check : answers) {
    running.push_back(std::async(chunk < 1000 ? std::launch::async : std::launch::deferred, [=] {
      schedule how{.device = accelerated ? test::accelerator(chunk + streams) : device::cpu(),
                   .chunk = chunk,
                   .streams = streams};
      if (chunk < 1000) how.threads = 1;
      INFO(test::describe(how));
      check(how);
    }));
  }
  for (std::future<void>& each : running) each.get();
}

const std::vector<answer> all_answers{transponder_pulses, transponder_spectrum, transponder_mean,
                                      fsk_bits,           pulsar_stats,         pulsar_transform};

TEST_CASE("the known answers come out on 1, 2 and 8 streams" * doctest::test_suite("data")) {
  for (const std::size_t chunk : {1000, 1024, 65'537}) {
    for (const unsigned streams : {1, 2, 8}) check_answers(all_answers, chunk, streams, true);
    if (!test::on_gpu()) check_answers(all_answers, chunk, 1, false);
  }
}

TEST_CASE("the known answers come out in chunks of 1 and 7" * doctest::test_suite("data")) {
  if (std::getenv("SLUICE_TEST_FULL_GRID") != nullptr) {
    for (const std::size_t chunk : {1, 7}) {
      for (const unsigned streams : {1, 2, 8}) check_answers(all_answers, chunk, streams, true);
    }
  } else if (test::on_gpu()) {
    check_answers(all_answers, 7, 8, true);
    check_answers(all_answers, 1, 2, true);
  } else {
    // The transform's history of a megabyte would be copied for every sample.
    const std::vector<answer> quick(all_answers.begin(), all_answers.end() - 1);
    check_answers(all_answers, 7, 1, false);
    check_answers(quick, 1, 1, false);
    check_answers(quick, 7, 8, true);
  }
}

}  // namespace
