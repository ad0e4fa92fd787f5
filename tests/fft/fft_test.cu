#include "sluice/fft/fft.hpp"

#include <doctest/doctest.h>

#include <future>

#include "fft/reference.hpp"
#include "sluice/flow/arithmetic.hpp"
#include "sluice/flow/pipeline.hpp"
#include "sluice/flow/window.hpp"
#include "support/devices.hpp"

namespace {

using namespace sluice;
using test::noise_of;
using test::numbers;
using test::result_of;

/// `transform` of each channel of each whole frame, one after the other.
template <class T, class Transform>
numbers for_each_row(const std::vector<T>& x, shape form, const Transform& transform) {
  numbers all;
  for (std::size_t first = 0; first + form.width() <= x.size(); first += form.width()) {
    for (std::size_t channel = 0; channel < form.channels; ++channel) {
      numbers row(form.length);
      for (std::size_t at = 0; at < form.length; ++at) row[at] = x[first + at * form.channels + channel];
      const numbers result = transform(row);
      all.insert(all.end(), result.begin(), result.end());
    }
  }
  return all;
}

numbers complex_dft(const numbers& row) { return test::direct_dft(row); }

numbers real_dft(const numbers& row) {
  numbers bins = test::direct_dft(row);
  bins.resize(row.size() / 2 + 1);
  return bins;
}

numbers inverse_dft(const numbers& bins) {
  numbers row = test::direct_dft(bins, 1);
  for (auto& value : row) value /= static_cast<double>(row.size());
  return row;
}

numbers inverse_real_dft(const numbers& half, std::size_t length) {
  numbers bins(length);
  for (std::size_t bin = 0; bin < length; ++bin) bins[bin] = bin < half.size() ? half[bin] : conj(half[length - bin]);
  numbers row = inverse_dft(bins);
  for (auto& value : row) value.imag(0);
  return row;
}

template <class In, class Stage>
any_pipeline on_frames(shape form, const Stage& transform) {
  const auto x = input<In>("x", form.channels);
  return pipeline(inputs(x), outputs(transform(frames(x, form.length))));
}

template <class In, class Out, class Stage, class Reference>
void check_transform(const char* name, shape form, double tolerance, const Stage& transform,
                     const Reference& reference) {
  INFO(std::string(name), " of ", form.channels, " by ", form.length);
  const std::size_t items = form.length * (form.length > 500 ? 3 : 11) + form.length / 2;
  const std::vector<In> x = noise_of<In>(items * form.channels, form.length);
  const numbers wanted = for_each_row(x, form, reference);
  const any_pipeline tested = on_frames<In>(form, transform);
  const std::vector<Out> on_cpu = result_of<Out>(tested, x, {.device = device::cpu()});
  test::for_random_schedules(form.length + sizeof(In), test::on_gpu() ? 2 : 6, items, [&](const schedule& how) {
    const std::vector<Out> got = result_of<Out>(tested, x, how);
    CHECK(test::relative_rms(got, wanted) < tolerance);
    if (!test::on_gpu()) CHECK(got == on_cpu);
  });
}

const auto forward = [](const auto& rows) { return fft::forward(rows); };

template <class Real>
void check_transforms(shape form, double tolerance) {
  using pair = std::complex<Real>;
  check_transform<Real, pair>("real", form, tolerance, forward, real_dft);
  check_transform<pair, pair>("complex", form, tolerance, forward, complex_dft);
  check_transform<pair, pair>(
      "inverse", form, tolerance, [](const auto& bins) { return fft::inverse(bins); }, inverse_dft);
  check_transform<pair, Real>(
      "inverse real", {form.channels, form.length / 2 + 1}, tolerance,
      [&](const auto& bins) { return fft::inverse_real(bins, form.length); },
      [&](const numbers& bins) { return inverse_real_dft(bins, form.length); });
}

TEST_CASE("transforms in float match their definition") {
  for (const shape form : {shape{2, 1}, {1, 2}, {3, 15}, {1, 131}, {1, 1024}}) check_transforms<float>(form, 2e-6);
}

TEST_CASE("transforms in double match their definition") {
  for (const shape form : {shape{1, 15}, {2, 64}}) check_transforms<double>(form, 1e-14);
}

TEST_CASE("an inverse leaves its bins as they were for their other readers") {
  const std::vector<float> x = test::noise(1024 * 5, 1);
  const numbers wanted = for_each_row(x, {1, 1024}, real_dft);
  const auto samples = input<float>("x");
  const auto bins = fft::forward(frames(samples, 1024));
  const pipeline round_trip(inputs(samples), outputs(fft::inverse_real(bins, 1024), bins));
  test::for_random_schedules(2, 4, x.size(), [&](const schedule& how) {
    std::vector<float> again;
    std::vector<std::complex<float>> kept;
    round_trip.run({x}, {again, kept}, how);
    CHECK(test::relative_rms(again, x) < 2e-6);
    CHECK(test::relative_rms(kept, wanted) < 2e-6);
  });
}

TEST_CASE("two pipelines on 8 streams each give what one stream gives, in a short last chunk too") {
  using pair = std::complex<float>;
  static constexpr std::size_t length = 131;  // A prime, for which the libraries need a work area.
  const auto agrees = [](std::uint64_t seed, mode issued) {
    const std::vector<pair> x = noise_of<pair>((16 * 60 + 3) * length, seed);
    const any_pipeline tested = on_frames<pair>({1, length}, forward);
    schedule how{.device = test::accelerator(seed), .chunk = 16 * length, .streams = 1, .mode = mode::streams};
    const std::vector<pair> alone = result_of<pair>(tested, x, how);
    how.streams = 8;
    how.mode = issued;
    return alone.size() == x.size() && result_of<pair>(tested, x, how) == alone &&
           result_of<pair>(tested, x, how) == alone;
  };
  std::future<bool> other = std::async(std::launch::async, agrees, 1, mode::graph);
  CHECK(agrees(2, mode::streams));
  CHECK(other.get());
}

TEST_CASE("what an earlier chunk left in a slot does not reach a short one") {
  constexpr shape form{1, 15};
  std::vector<float> x(form.length * 7, std::numeric_limits<float>::quiet_NaN());
  const std::vector<float> last = test::noise(form.length * 3, 3);
  std::copy(last.begin(), last.end(), x.end() - std::ssize(last));
  const schedule how{.device = test::accelerator(), .chunk = form.length * 4, .slots = 1};
  auto got = result_of<std::complex<float>>(on_frames<float>(form, forward), x, how);
  got.erase(got.begin(), got.begin() + 4 * (form.length / 2 + 1));
  CHECK(test::relative_rms(got, for_each_row(last, form, real_dft)) < 2e-6);
}

/// Frame 10 of 64 is multiplied by `spoiler`, which must change no bit of the others.
template <class In, class Out, class Stage>
void check_neighbours(std::size_t frame_size, const Stage& transform) {
  constexpr std::size_t count = 64;
  const any_pipeline tested = on_frames<In>({1, frame_size}, transform);
  const schedule how{.device = test::accelerator(), .chunk = whole};
  const auto others = [&](float spoiler) {
    std::vector<In> x = noise_of<In>(frame_size * count, frame_size);
    for (In& value : std::span(x).subspan(10 * frame_size, frame_size)) value *= spoiler;
    std::vector<Out> y = result_of<Out>(tested, x, how);
    REQUIRE(y.size() >= count);
    y.erase(y.begin() + 10 * (y.size() / count), y.begin() + 11 * (y.size() / count));
    return y;
  };
  const std::vector<Out> undisturbed = others(1);
  CHECK((others(std::numeric_limits<float>::quiet_NaN()) == undisturbed));
  CHECK((others(1e7F) == undisturbed));
}

TEST_CASE("a NaN or a loud frame does not reach its neighbours in real transforms") {
  for (const std::size_t length : {1, 2, 63, 64, 127, 250, 262, 1001, 2018, 4096, 4099}) {
    CAPTURE(length);
    const auto inverse = [&](const auto& bins) { return fft::inverse_real(bins, length); };
    check_neighbours<float, std::complex<float>>(length, forward);
    check_neighbours<std::complex<float>, float>(length / 2 + 1, inverse);
    if (length > 300) continue;
    check_neighbours<double, std::complex<double>>(length, forward);
    check_neighbours<std::complex<double>, double>(length / 2 + 1, inverse);
  }
}

TEST_CASE("a last chunk of any length is transformed whole") {
  constexpr std::size_t length = 6;
  const auto samples = input<float>("x");
  const pipeline round_trip(inputs(samples), outputs(fft::inverse_real(fft::forward(frames(samples, length)), length)));
  const schedule how{.device = test::accelerator(), .chunk = 40 * length};
  for (std::size_t count = 41; count <= 80; ++count) {
    const std::vector<float> x = test::noise(count * length, count);
    CHECK(test::relative_rms(result_of<float>(round_trip, x, how), x) < 2e-6);
  }
}

TEST_CASE("transforms take expressions") {
  const std::vector<float> x = test::noise(16 * 9, 4);
  const auto samples = input<float>("x");
  const signal<float> rows = frames(samples, 16);
  const signal<complex<float>> bins = fft::forward(rows * 2);
  const pipeline subject(inputs(samples), outputs(fft::inverse_real(bins * 0.5F, 16), fft::inverse(bins * 0.5F),
                                                  fft::inverse(fft::forward(rows))));
  std::vector<float> again;
  std::vector<std::complex<float>> from_expression;
  std::vector<std::complex<float>> from_signal;
  subject.run({x}, {again, from_expression, from_signal}, {.device = test::accelerator()});
  CHECK(test::relative_rms(again, x) < 2e-6);
  CHECK(test::relative_rms(from_expression, from_signal) < 2e-6);
}

TEST_CASE("a convolution joins its own input") {
  constexpr std::size_t delay = 1999;
  const std::vector<float> x = test::noise(70'000, 5);
  std::vector<float> taps(delay + 1);
  taps.back() = 1;
  std::vector<float> wanted = x;
  for (std::size_t at = delay; at < x.size(); ++at) wanted[at] -= x[at - delay] / 2;
  const auto samples = input<float>("x");
  const pipeline echo(inputs(samples), outputs(samples - fft::convolve(samples * 0.5F, table(taps))));
  test::for_random_schedules(6, 4, x.size(), [&](const schedule& how) {
    CHECK(test::relative_rms(result_of<float>(echo, x, how), wanted) < 2e-6);
  });
}

TEST_CASE("an inverse to real values refuses bins that do not fit its length") {
  const auto bins = frames(input<complex<float>>("x"), 8);
  CHECK(test::contains(test::error_from([&] { fft::inverse_real(bins, 16); }), "takes 9 bins, but 'frames' has 8"));
  CHECK_THROWS_AS(fft::inverse_real(bins, 0), usage_error);
}

}  // namespace
