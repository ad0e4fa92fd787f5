#include "sluice/fft/fft.hpp"

#include <doctest/doctest.h>

#include <future>

#include "fft/reference.hpp"
#include "sluice/flow/pipeline.hpp"
#include "sluice/flow/window.hpp"
#include "support/devices.hpp"

namespace {

using namespace sluice;
using test::numbers;

template <class T>
std::vector<T> noise_of(std::size_t count, std::uint64_t seed) {
  const std::vector<float> parts = test::noise(2 * count, seed);
  std::vector<T> values(count);
  for (std::size_t at = 0; at < count; ++at) {
    values[at] = parts[2 * at];
    if constexpr (!std::is_floating_point_v<T>) values[at].imag(parts[2 * at + 1]);
  }
  return values;
}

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

template <class Out, class In>
std::vector<Out> result_of(const any_pipeline& tested, const std::vector<In>& x, const schedule& how) {
  std::vector<Out> y;
  tested.run(std::array{any_input(x)}, std::array{any_output(y)}, how);
  return y;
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

TEST_CASE("an inverse to real values refuses bins that do not fit its length") {
  const auto bins = frames(input<complex<float>>("x"), 8);
  CHECK(test::contains(test::error_from([&] { fft::inverse_real(bins, 16); }), "takes 9 bins, but 'frames' has 8"));
  CHECK_THROWS_AS(fft::inverse_real(bins, 0), usage_error);
}

}  // namespace
