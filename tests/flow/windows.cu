// Stages with history, against loops over the whole input.
#include <doctest/doctest.h>

#include "sluice/sluice.hpp"
#include "support/devices.hpp"

namespace {

using ints = std::vector<std::int32_t>;

/// Weights each value by its age, so that order matters.
struct weighted_sum {
  SLUICE_FN std::int32_t operator()(sluice::recent<std::int32_t> last) const {
    std::int32_t total = 0;
    for (std::size_t at = 0; at < last.size(); ++at) total += last[at] * static_cast<std::int32_t>(at + 1);
    return total;
  }
};

}  // namespace

TEST_CASE("a window cannot tell where chunks begin, even if it is longer than they are") {
  for (const std::size_t channels : {1, 3}) {
    for (const std::size_t size : {1, 2, 37, 900}) {
      const ints x = test::integers(600 * channels, size);
      ints expected(x.size());
      for (std::size_t at = 0; at < x.size(); ++at) {
        for (std::size_t age = 0; age < size && age * channels <= at; ++age) {
          expected[at] += x[at - age * channels] * static_cast<std::int32_t>(size - age);
        }
      }
      const auto in = sluice::input<std::int32_t>("x", channels);
      const sluice::pipeline subject(sluice::inputs(in), sluice::outputs(sluice::window(size, weighted_sum{}, in)));
      test::for_random_schedules(size + channels, 10, 600, [&](const sluice::schedule& how) {
        ints found;
        subject.run({x}, {found}, how);
        CHECK(found == expected);
      });
    }
  }
}

TEST_CASE("frames and decimation keep their phase") {
  std::mt19937_64 random(5);
  for (int round = 0; round < 20; ++round) {
    const std::size_t channels = 1 + random() % 3;
    const std::size_t size = 1 + random() % 40;
    const std::size_t overlap = random() % size;
    const std::size_t factor = 1 + random() % 9;
    const std::size_t items = random() % 500;
    const ints x = test::integers(items * channels, round);
    ints framed;
    ints kept;
    for (std::size_t start = 0; start + size <= items; start += size - overlap) {
      for (std::size_t column = 0; column < channels * size; ++column)
        framed.push_back(x[(start + column % size) * channels + column / size]);
    }
    for (std::size_t at = 0; at < x.size(); ++at) {
      if (at / channels % factor == 0) kept.push_back(x[at]);
    }
    const auto in = sluice::input<std::int32_t>("x", channels);
    const sluice::pipeline subject(sluice::inputs(in),
                                   sluice::outputs(sluice::frames(in, size, overlap), sluice::decimate(in, factor)));
    test::for_random_schedules(round, 5, items, [&](const sluice::schedule& how) {
      ints found_frames;
      ints found_kept;
      subject.run({x}, {found_frames, found_kept}, how);
      CHECK(found_frames == framed);
      CHECK(found_kept == kept);
    });
  }
}

TEST_CASE("a taper multiplies each frame") {
  const std::vector<float> x{1, 2, 3, 4, 5, 6};
  const auto in = sluice::input<float>("x");
  const sluice::table taper(std::vector<float>{1, 10, 100});
  const sluice::pipeline subject(sluice::inputs(in), sluice::outputs(sluice::frames(in, taper, 1)));
  for (const sluice::device& device : test::devices()) {
    std::vector<float> found;
    subject.run({x}, {found}, {.device = device, .chunk = 2});
    CHECK(found == std::vector<float>{1, 20, 300, 3, 40, 500});
  }
}

TEST_CASE("branches must have one rate to join") {
  const auto x = sluice::input<std::int32_t>("x");
  const std::string refusal = test::error_from(
      [&] { sluice::pipeline(sluice::inputs(x), sluice::outputs(sluice::decimate(x, 2) + sluice::decimate(x, 3))); });
  CHECK(test::contains(refusal, "1 for 2"));
  CHECK(test::contains(refusal, "1 for 3"));

  const sluice::pipeline same(sluice::inputs(x),
                              sluice::outputs(sluice::decimate(sluice::decimate(x, 2), 2) + sluice::decimate(x, 4)));
  ints found;
  same.run({ints{1, 2, 3, 4, 5, 6}}, {found}, {.device = test::accelerator(), .chunk = 3});
  CHECK(found == ints{2, 10});
}

TEST_CASE("sizes that make no sense are refused") {
  const auto x = sluice::input<float>("x");
  CHECK(test::contains(test::error_from([&] { sluice::frames(x, 0); }), "at least 1"));
  CHECK(test::contains(test::error_from([&] { sluice::frames(x, 8, 8); }), "overlap by 7 at most"));
  CHECK(test::contains(test::error_from([&] { sluice::decimate(x, 0); }), "at least 1"));
  CHECK(test::contains(test::error_from([&] { sluice::input<float>("y", 0); }), "0 channels"));
}
