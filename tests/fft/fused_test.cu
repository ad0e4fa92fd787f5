// The stages around a transform in one kernel. The Python package's tests have every size.
#include <doctest/doctest.h>

#include <algorithm>

#include "fft/reference.hpp"
#include "sluice/fft/fft.hpp"
#include "sluice/flow/arithmetic.hpp"
#include "sluice/flow/pipeline.hpp"
#include "sluice/flow/reduce.hpp"
#include "sluice/flow/window.hpp"
#include "support/devices.hpp"

namespace {

using sample = sluice::complex<float>;

struct power_of_bin {
  SLUICE_FN float operator()(sample z) const { return norm(z); }
};

/// The steps of a plan for a GPU that run more than their own stage.
std::size_t joined_steps(const sluice::any_pipeline& tested) {
  const std::string text = tested.explain_start({.device = test::accelerator()}).text;
  std::size_t count = 0;
  for (std::size_t at = 0; (at = text.find("in one kernel", at + 1)) != std::string::npos;) ++count;
  return count;
}

}  // namespace

TEST_CASE("a tapered spectrum through a product and back is folded in the kernel of its transforms") {
  using namespace sluice;
  for (const std::size_t size : {64, 128, 512, 2048, 4096, 8192, 16384}) {
    INFO("frames of ", size);
    const std::size_t count = 3 + 8192 / size;
    const auto values = test::noise_of<std::complex<float>>(count * size + 5, size);
    const std::vector<float> taper = test::noise(size, 2);
    // A delay of three items round each frame.
    std::vector<std::complex<float>> delay(size);
    for (std::size_t bin = 0; bin < size; ++bin) {
      delay[bin] = std::polar(1.0, -6 * std::numbers::pi * static_cast<double>(bin) / static_cast<double>(size));
    }
    std::vector<double> wanted(size);
    for (std::size_t at = 0; at < count * size; ++at) {
      wanted[(at + 3) % size] += std::norm(std::complex<double>(values[at]) * (2.0 * taper[at % size]));
    }

    const auto x = input<sample>("x");
    auto bins = fft::forward(frames(x * 2.0F, table(taper)));
    const auto total = [&] {
      return reduce(map(power_of_bin{}, fft::inverse(bins * table(delay, dims{size}))), sum<float>{});
    };
    const auto check = [&](const any_pipeline& tested, std::size_t joined) {
      if (test::on_gpu()) CHECK(joined_steps(tested) == joined);
      test::for_random_schedules(size, 2, values.size(), [&](const schedule& how) {
        CHECK(test::relative_rms(test::result_of<double>(tested, values, how), wanted) < 2e-6);
      });
    };
    check(pipeline(inputs(x), outputs(total())), 2);  // A reduction has two parts.
    bins = stage("stored", signal<sample>(bins));     // Its type no longer says how it is computed.
    check(pipeline(inputs(x), outputs(total())), 3);
  }
}

TEST_CASE("the loudest bin of each real frame is found in the kernel of its transform") {
  using namespace sluice;
  for (const std::size_t size : {64, 256, 8192, 32768}) {
    const std::vector<std::size_t> tones{0, size / 2, 1, size / 2 - 1, 17};
    std::vector<float> values(tones.size() * size);
    for (std::size_t at = 0; at < values.size(); ++at) {
      const double turns = static_cast<double>(tones[at / size] * at % size) / static_cast<double>(size);
      values[at] = static_cast<float>(std::cos(2 * std::numbers::pi * turns));
    }
    const auto x = input<float>("x");
    const any_pipeline tested = pipeline(
        inputs(x), outputs(reduce_axis(map(power_of_bin{}, fft::forward(frames(x, size))), -1, argmax<float>{})));
    if (test::on_gpu()) CHECK(joined_steps(tested) == 1);
    test::for_random_schedules(size, 2, values.size(), [&](const schedule& how) {
      const auto found = test::result_of<indexed<float>>(tested, values, how);
      CHECK(std::ranges::equal(found, tones, {}, &indexed<float>::index));
    });
  }
}

TEST_CASE("frames of a long device array take one job, since they read nothing outside it") {
  using namespace sluice;
  const schedule how{.device = test::accelerator()};
  const std::vector<float> values = test::noise((std::size_t{5} << 20U) + 77, 3);
  const device_array<float> given(values, how.device);
  const auto x = input<float>("x");
  device_array<float> result(values.size() / 64 * 64, how.device);
  CHECK(pipeline(inputs(x), outputs(frames(x, 64))).run({given}, {result}, how).chunks == 1);
  CHECK(std::ranges::equal(result.to_vector(), std::span(values).first(result.size())));
}
