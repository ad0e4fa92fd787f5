// Reductions within items and of groups, the reducers that rank, and the maps that fuse into folds.
#pragma once

#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "folds/hash.hpp"
#include "sluice/flow/histogram.hpp"
#include "sluice/flow/records.hpp"
#include "sluice/flow/reduce.hpp"
#include "sluice/sluice.hpp"
#include "support/devices.hpp"

namespace {

using namespace test;
using sluice::dims;
using sluice::leftover;

/// Not zero for zero, and different at each position.
struct shifted {
  SLUICE_FN std::int32_t operator()(std::int32_t x, std::int32_t offset, std::uint64_t position) const {
    return x + offset + static_cast<std::int32_t>(position % 5);
  }
};

/// Each value plus its item's offset, which is broadcast.
struct shifted_input {
  sluice::signal<std::int32_t> in;
  sluice::signal<std::int32_t> offset = sluice::input<std::int32_t>("offset");
  ints x;
  ints offsets;
  ints mapped;

  shifted_input(const dims& sizes, std::size_t items)
      : in(sluice::input<std::int32_t>("x", sizes)),
        x(integers(items * sizes.count(), items)),
        offsets(integers(items, items + 1)) {
    for (std::size_t at = 0; at < x.size(); ++at) {
      mapped.push_back(x[at] + offsets[at / sizes.count()] + static_cast<std::int32_t>(at / sizes.count() % 5));
    }
  }

  [[nodiscard]] auto expression() const { return sluice::map(shifted{}, in, offset, sluice::at::position); }
  template <class... Out>
  [[nodiscard]] auto giving(const Out&... results) const {
    return sluice::pipeline(sluice::inputs(in, offset), sluice::outputs(results...));
  }

  /// One output against `expected`: in one chunk, at random schedules, on several devices and live.
  void check(const sluice::signal<std::uint64_t>& result, const words& expected) const {
    const auto subject = giving(result);
    const auto agrees = [&](const sluice::schedule& how) {
      words found;
      subject.run({x, offsets}, {found}, how);
      CHECK((found == expected));
    };
    agrees({.device = accelerator(), .chunk = sluice::whole});
    for_random_schedules(x.size(), 3, offsets.size(), agrees);
    const std::size_t chunk = offsets.size() / 3 + 1;
    agrees({.device = sluice::device::several({accelerator(1), accelerator(2)}), .chunk = chunk});

    words found;
    auto live = subject.start([&](sluice::chunk<std::uint64_t> more) { append(found, more); },
                              {.device = accelerator(), .chunk = chunk});
    live.push(x, offsets);
    live.flush();
    live.finish();
    CHECK((found == expected));
  }
};

using floats = std::vector<float>;
using place = sluice::indexed<float>;

/// The values that are not NaN, best first.
std::vector<place> ranked(std::span<const float> values, float sign = 1) {
  std::vector<place> all;
  for (std::size_t at = 0; at < values.size(); ++at) {
    if (!std::isnan(values[at])) all.push_back({at, values[at]});
  }
  std::ranges::stable_sort(all, std::greater<>(), [&](const place& each) { return sign * each.value; });
  return all;
}

}  // namespace

TEST_CASE("reduce_axis keeps the order along any axis") {
  const std::pair<dims, std::size_t> cases[] = {{{3}, 5000},      {{256}, 300},    {{9001}, 7},       {{1500, 3}, 5},
                                                {{40, 2, 5}, 31}, {{700, 33}, 3},  {{2, 3, 4, 5}, 9}, {{3, 5000}, 4},
                                                {{1, 7}, 20},     {{600, 600}, 1}, {{8}, 0},          {{47}, 70},
                                                {{77}, 35},       {{131}, 21},     {{601}, 9},        {{1023}, 5}};
  for (const auto& [sizes, items] : cases) {
    const shifted_input input(sizes, items);
    for (unsigned axis = 0; axis < sizes.rank(); ++axis) {
      INFO(to_string(sizes), " axis ", axis);
      const std::size_t inner = std::accumulate(sizes.begin() + axis + 1, sizes.end(), 1U, std::multiplies<>());
      words expected(input.mapped.size() / sizes[axis]);
      for (std::size_t at = 0; at < input.mapped.size(); ++at) {
        std::uint64_t& total = expected[at / inner / sizes[axis] * inner + at % inner];
        total = hash_step(total, input.mapped[at]);
      }
      input.check(sluice::reduce_axis(input.expression(), static_cast<int>(axis), hash{}), expected);
    }
  }
}

TEST_CASE("reduce_axis drops its axis, and refuses one that is not there") {
  const auto reduced = [](const dims& sizes, int axis) {
    return sluice::reduce_axis(shifted_input(sizes, 0).expression(), axis, hash{});
  };
  CHECK(reduced({2, 3, 4}, 1).dims() == dims{2, 4});
  CHECK(reduced({2, 3, 4}, 1).shape() == sluice::shape{2, 4});
  CHECK(reduced({2, 3, 4}, -1).dims() == dims{2, 3});
  CHECK(reduced({2, 4}, -1).shape() == sluice::shape{2, 1});
  CHECK(reduced({4}, 0).dims() == dims{});
  CHECK(contains(error_from([&] { reduced({2, 3}, 2); }),
                 "axis 2 of 'map(x, offset, position)', whose items have the dimensions (2, 3)"));
  CHECK(contains(error_from([&] { reduced({2, 3}, -3); }), "axis -3"));
}

TEST_CASE("what is left after the last whole group is dropped, padded with zeros or given short") {
  const std::array<std::size_t, 3> cases[] = {{1, 5, 1003},   {1, 100, 1000},  {2, 1500, 10'001},
                                              {1, 9000, 100}, {1, 1, 9},       {12, 64, 999},
                                              {3000, 4, 23},  {9, 2000, 4100}, {1, 4, 0}};
  for (const auto& [channels, size, items] : cases) {
    const shifted_input input({channels}, items);
    for (const leftover last : {leftover::drop, leftover::pad, leftover::shorten}) {
      INFO(channels, " channels, groups of ", size, ", choice ", static_cast<int>(last));
      const std::size_t groups = (items + (last == leftover::drop ? 0 : size - 1)) / size;
      words expected(groups * channels);
      for (std::size_t at = 0; at < groups * size * channels; ++at) {
        std::uint64_t& total = expected[at / channels / size * channels + at % channels];
        if (at < input.mapped.size()) {
          total = hash_step(total, input.mapped[at]);
        } else if (last == leftover::pad) {
          total = hash_step(total, 0);
        }
      }
      input.check(sluice::reduce_every(input.expression(), size, hash{}, last), expected);
    }
  }
}

TEST_CASE("argmax, argmin and top_k give the first of equal values, and pass over NaNs") {
  constexpr std::size_t best = 10;
  for (const auto& [width, items] : {std::pair<std::size_t, std::size_t>{256, 301}, {3, 9000}, {5000, 4}, {1, 2}}) {
    floats x;
    for (const std::int32_t each : integers(width * items, width, 300)) x.push_back(each < 30 ? NAN : each - 400.F);
    std::fill_n(x.begin(), width, NAN);
    x.back() = -INFINITY;
    std::vector<place> greatest;
    for (std::size_t item = 0; item < items; ++item) {
      const std::vector<place> row = ranked(std::span(x).subspan(item * width, width));
      greatest.push_back(row.empty() ? place{} : row.front());
    }
    const auto rows = sluice::input<float>("rows", dims{width});
    const auto values = sluice::input<float>("values");
    const sluice::pipeline each_row(sluice::inputs(rows),
                                    sluice::outputs(sluice::reduce_axis(rows, 0, sluice::argmax<float>{})));
    const sluice::pipeline of_all(sluice::inputs(values),
                                  sluice::outputs(sluice::reduce(values, sluice::top_k<float, best>{})));
    std::vector<place> first = ranked(x);
    first.resize(std::min(first.size(), best));
    unsigned round = 0;
    for_random_schedules(width, 6, x.size(), [&](sluice::schedule how) {
      if (++round % 3 == 0) how.device = sluice::device::several({accelerator(1), accelerator(2)});
      std::vector<place> found;
      each_row.run({x}, {found}, how);
      CHECK((found == greatest));
      std::vector<sluice::ranking<float, best>> top;
      of_all.run({x}, {top}, how);
      CHECK(std::ranges::equal(top.at(0), first));
    });
  }
}

TEST_CASE("maps fuse into a reduction, a histogram and a search") {
  const shifted_input input({2, 3}, 4001);
  const auto subject =
      input.giving(sluice::reduce(input.expression(), hash{}), sluice::histogram(input.expression(), 20'000, 0, 20'000),
                   sluice::find(input.expression(), above{1700}));
  words totals(6);
  words counts(2 * 20'000);
  std::vector<sluice::hit<std::int32_t>> hits;
  for (std::uint32_t at = 0; at < input.mapped.size(); ++at) {
    const std::int32_t value = input.mapped[at];
    totals[at % 6] = hash_step(totals[at % 6], value);
    ++counts[at % 6 / 3 * 20'000 + value];
    if (value > 1700) hits.push_back({at / 6, at % 6 / 3, at % 3, value});
  }
  for_random_schedules(1, 8, input.offsets.size(), [&](const sluice::schedule& how) {
    words found_totals;
    words found_counts;
    std::vector<sluice::hit<std::int32_t>> found_hits;
    const sluice::report done = subject.run({input.x, input.offsets}, {found_totals, found_counts, found_hits}, how);
    CHECK(found_totals == totals);
    CHECK((found_counts == counts));
    CHECK((found_hits == hits));
    CHECK(std::ranges::none_of(done.parts, [](const sluice::part& each) { return each.name.starts_with("map"); }));
  });
}
