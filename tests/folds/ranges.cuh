// Reductions and records of a run that is split over devices or into ranges.
#pragma once

#include <doctest/doctest.h>

#include <utility>

#include "folds/records.cuh"
#include "sluice/flow/reduce.hpp"
#include "sluice/sluice.hpp"
#include "support/devices.hpp"

namespace {

/// A window, and then one of each kind of stage that can be split.
struct splittable {
  static constexpr std::size_t group = 7;
  static constexpr std::int32_t limit = -600;

  static auto make() {
    const auto x = sluice::input<std::int32_t>("x");
    const auto y = sluice::window(4, difference{}, x);
    return sluice::pipeline(
        sluice::inputs(x),
        sluice::outputs(sluice::reduce_every(sluice::decimate(y, 3), group, hash{}), sluice::reduce(y, hash{}),
                        sluice::filter(y, above{300}), sluice::runs(y, above{limit}, sluice::maximum<std::int32_t>{})));
  }

  static splittable expected(const ints& x) {
    splittable made{.whole = {0}};
    ints y;
    std::uint64_t open = 0;
    for (std::size_t at = 0; at < x.size(); ++at) {
      y.push_back(x[at] - (at < 3 ? 0 : x[at - 3]));
      made.whole[0] = hash_step(made.whole[0], y[at]);
      if (y[at] > 300) made.kept.push_back(y[at]);
      if (at % 3 != 0) continue;
      open = hash_step(open, y[at]);
      if (at / 3 % group == group - 1) made.groups.push_back(std::exchange(open, 0));
    }
    made.runs = runs_above(y, limit);
    return made;
  }

  void require_equal(const splittable& other) const {
    CHECK(groups == other.groups);
    CHECK(whole == other.whole);
    CHECK(kept == other.kept);
    CHECK(runs == other.runs);
  }

  words groups;
  words whole;
  ints kept;
  std::vector<peak_run> runs;
};

}  // namespace

TEST_CASE("several devices give one device's answer, from arrays and from live input") {
  const auto subject = splittable::make();
  const ints x = test::integers(3000, 8);
  const splittable expected = splittable::expected(x);
  std::uint64_t round = 0;
  test::for_random_schedules(6, 16, x.size(), [&](sluice::schedule how) {
    ++round;
    const sluice::device shared = test::accelerator(round);
    how.device = sluice::device::several({shared, round % 2 == 0 ? shared : test::accelerator(round + 1)});
    sluice::pinned_array<std::int32_t> pinned(x.size(), shared);
    std::ranges::copy(x, pinned.begin());
    splittable found;
    subject.run({pinned}, {found.groups, found.whole, found.kept, found.runs}, how);
    found.require_equal(expected);

    found = {};
    auto live = subject.start(
        [&](sluice::chunk<std::uint64_t> groups, sluice::chunk<std::uint64_t> whole, sluice::chunk<std::int32_t> kept,
            sluice::chunk<peak_run> runs) {
          CHECK(kept.position == found.kept.size());
          append(found.groups, groups);
          append(found.whole, whole);
          append(found.kept, kept);
          append(found.runs, runs);
        },
        how);
    for (std::size_t at = 0; at < x.size(); at += 300) live.push(std::span(x).subspan(at, 300));
    live.finish();
    found.require_equal(expected);
  });
}

TEST_CASE("ranges merge to the whole answer, and a run across several ranges is one run") {
  const auto subject = splittable::make();
  for (const ints& x : {test::integers(2000, 2), ints(500, 1), ints{3, 4}, ints{}}) {
    const splittable expected = splittable::expected(x);
    unsigned ranges = 0;
    test::for_random_schedules(x.size(), 7, x.size(), [&](sluice::schedule how) {
      if (++ranges == 3) how.device = sluice::device::several({test::accelerator(1), test::accelerator(2)});
      splittable found;
      const std::array<sluice::any_input, 1> inputs{x};
      const auto outputs = [&] {
        return std::array<sluice::any_output, 4>{found.groups, found.whole, found.kept, found.runs};
      };
      std::vector<std::vector<std::byte>> partials;
      for (const sluice::extent range : subject.split(x.size(), ranges)) {
        CHECK(range.position % (3 * splittable::group) == 0);
        partials.push_back(subject.run_range(range, inputs, outputs(), how).bytes);
      }
      subject.merge(partials, outputs(), how);
      found.require_equal(expected);
    });
  }
}

TEST_CASE("what cannot be split, or cannot follow records, is refused by name") {
  const auto in = sluice::input<std::int32_t>("x");
  const sluice::pipeline running(sluice::inputs(in), sluice::outputs(sluice::scan(in, hash{}, "running hash")));
  CHECK(test::contains(test::error_from([&] { (void)running.split(100, 2); }), "'running hash' is sequential"));
  words out;
  const sluice::schedule two{.device = sluice::device::several({test::accelerator(), test::accelerator()})};
  CHECK(test::contains(test::error_from([&] { running.run({ints{1}}, {out}, two); }), "'running hash' is sequential"));

  const auto kept = sluice::filter(in, above{0});
  CHECK(test::contains(
      test::error_from([&] { sluice::pipeline(sluice::inputs(in), sluice::outputs(sluice::decimate(kept, 2))); }),
      "'decimate' needs a signal of fixed rate"));
  CHECK(test::contains(test::error_from([&] { sluice::pipeline(sluice::inputs(in), sluice::outputs(kept + in)); }),
                       "same rate"));
}
