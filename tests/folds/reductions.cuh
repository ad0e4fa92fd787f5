// Reductions, scans and histograms, against loops over the whole input.
#pragma once

#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "folds/hash.hpp"
#include "sluice/flow/histogram.hpp"
#include "sluice/flow/reduce.hpp"
#include "sluice/sluice.hpp"
#include "support/devices.hpp"

namespace {

using namespace test;

}  // namespace

TEST_CASE("reductions and scans keep the order of their values, in narrow and in wide items") {
  for (const auto& [channels, items] : {std::pair<std::size_t, std::size_t>{1, 0},
                                        {1, 1},
                                        {1, 9001},
                                        {3, 4500},
                                        {70, 333},
                                        {9, 5000},
                                        {30, 3000},
                                        {5000, 40},
                                        {140'000, 3},
                                        {1, 4'300'000}}) {
    const std::size_t group = 1 + items % 13;
    const ints x = test::integers(items * channels, items);
    words scanned;
    words groups;
    words whole(channels);
    words open(channels);
    for (std::size_t at = 0; at < x.size(); ++at) {
      const std::size_t channel = at % channels;
      scanned.push_back(whole[channel] = hash_step(whole[channel], x[at]));
      open[channel] = hash_step(open[channel], x[at]);
      if (at / channels % group == group - 1) groups.push_back(std::exchange(open[channel], 0));
    }
    const auto in = sluice::input<std::int32_t>("x", channels);
    const sluice::pipeline subject(
        sluice::inputs(in),
        sluice::outputs(sluice::scan(in, hash{}), sluice::reduce(in, hash{}), sluice::reduce_every(in, group, hash{})));
    const auto agrees = [&](const sluice::schedule& how) {
      std::array<words, 3> found;
      subject.run({x}, {found[0], found[1], found[2]}, how);
      CHECK(found[0] == scanned);
      CHECK(found[1] == whole);
      CHECK(found[2] == groups);
    };
    agrees({.device = test::accelerator(), .chunk = sluice::whole});
    test::for_random_schedules(items, x.size() > 100'000 ? 1 : 10, items, agrees);
  }
}

TEST_CASE("floats do not drift: 2^25 ones add up exactly, and a one-pole filter follows its recurrence") {
  const auto in = sluice::input<float>("x");
  const sluice::pipeline total(sluice::inputs(in), sluice::outputs(sluice::reduce(in, sluice::sum<float>{})));
  const sluice::pipeline smooth(sluice::inputs(in),
                                sluice::outputs(sluice::scan(in, sluice::one_pole<float>{0.1, 0.9})));
  std::vector<double> sum;
  total.run({std::vector<float>(std::size_t{1} << 25U, 1)}, {sum}, {.device = test::devices().front()});
  CHECK(sum == std::vector<double>{33'554'432});

  const std::vector<float> x = test::noise(20'000, 1);
  test::for_random_schedules(2, 8, x.size(), [&](const sluice::schedule& how) {
    std::vector<float> y;
    smooth.run({x}, {y}, how);
    double state = 0;
    std::size_t wrong = 0;
    for (std::size_t at = 0; at < x.size(); ++at)
      wrong += std::abs((state = 0.1 * x[at] + 0.9 * state) - y.at(at)) < 1e-7 ? 0 : 1;
    CHECK(wrong == 0);
  });
}

TEST_CASE("the minimum and maximum pass over NaNs, and maps can follow a summary") {
  const auto in = sluice::input<float>("x");
  const auto range = sluice::reduce(in, sluice::maximum<float>{}) - sluice::reduce(in, sluice::minimum<float>{});
  const sluice::pipeline subject(sluice::inputs(in), sluice::outputs(range));
  test::for_random_schedules(1, 8, 5, [&](const sluice::schedule& how) {
    std::vector<float> found;
    subject.run({std::vector<float>{NAN, 3, -2, NAN, 1}}, {found}, how);
    CHECK(found == std::vector<float>{5});
  });
}

TEST_CASE("a histogram counts each channel, with the top edge in the last bin") {
  for (const std::size_t bins : {1, 8, 6400}) {
    const ints x = test::integers(30'000, bins, 7000);
    words expected(2 * bins);
    for (std::size_t at = 0; at < x.size(); ++at) {
      if (x[at] >= 100 && x[at] <= 6500) ++expected[at % 2 * bins + std::min((x[at] - 100) * bins / 6400, bins - 1)];
    }
    const auto in = sluice::input<std::int32_t>("x", 2);
    const sluice::pipeline subject(sluice::inputs(in), sluice::outputs(sluice::histogram(in, bins, 100, 6500)));
    test::for_random_schedules(bins, 5, x.size() / 2, [&](const sluice::schedule& how) {
      words found;
      subject.run({x}, {found}, how);
      CHECK(found == expected);
    });
  }
}

TEST_CASE("snapshots give the summary so far") {
  const auto in = sluice::input<std::int32_t>("x");
  const sluice::pipeline subject(sluice::inputs(in), sluice::outputs(sluice::reduce(in, hash{})));
  test::for_random_schedules(1, 12, 4, [&](sluice::schedule how) {
    if (*how.streams == 2) how.device = sluice::device::several({test::accelerator(1), test::accelerator(2)});
    words found;
    auto live = subject.start(
        [&](sluice::chunk<std::uint64_t> total) { found.insert(found.end(), {total.position, total[0]}); }, how);
    live.snapshot();
    live.push(ints{0, 0, 5});
    live.snapshot();
    live.push(ints{1});
    live.finish();
    CHECK(found == words{0, 0, 3, 5, 4, hash_step(5, 1)});
  });
}
