// Reductions, scans and records, against loops over the whole input: on one device, on several, and in ranges.
#pragma once

#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "folds/hash.hpp"
#include "sluice/flow/histogram.hpp"
#include "sluice/flow/records.hpp"
#include "sluice/flow/reduce.hpp"
#include "sluice/sluice.hpp"
#include "support/devices.hpp"

namespace {

using namespace test;

struct difference {
  SLUICE_FN std::int32_t operator()(sluice::recent<std::int32_t> last) const { return last.back() - last[0]; }
};

/// A rise gives its position, and a steep one gives it twice. It takes its emitter by value, and copies it again.
struct rises {
  bool to_next = false;

  SLUICE_FN static void give(sluice::emitter<std::uint64_t> emit, std::uint64_t position) { emit(position); }
  SLUICE_FN void operator()(sluice::sample<std::int32_t> x, sluice::emitter<std::uint64_t> emit) const {
    const std::int32_t height = to_next ? x.ahead(2) - x.value() : x.value() - x.value(1);
    if (height > 0) give(emit, x.position());
    if (height > 500) emit(x.position());
  }
};

/// A value above the level gives itself, weighed, with its neighbour in another signal.
struct weighed_pairs {
  SLUICE_FN void operator()(sluice::sample<std::int32_t> x, sluice::sample<std::int32_t> other,
                            sluice::table_view<std::int32_t> weights, std::int32_t level,
                            sluice::emitter<std::int32_t>& emit) const {
    if (x.value() > level) emit(x.value() * weights[x.channel()] + other.value(1) + other.ahead(1));
  }
};

using peak_run = sluice::run<std::int32_t>;

std::vector<peak_run> runs_above(const ints& x, std::int32_t limit) {
  std::vector<peak_run> found;
  for (std::size_t at = 0; at < x.size(); ++at) {
    if (x[at] <= limit) continue;
    if (at == 0 || x[at - 1] <= limit) found.push_back({at, 0, x[at]});
    ++found.back().length;
    found.back().total = std::max(found.back().total, x[at]);
  }
  return found;
}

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

TEST_CASE("records are neither lost nor doubled, whether none, some or all survive") {
  for (const std::int32_t limit : {-1, 100, 900, 1000}) {
    const ints x = test::integers(7000, 4);
    std::vector<sluice::hit<std::int32_t>> hits;
    ints steps;
    words risen;
    std::uint64_t hashed = 0;
    for (std::size_t at = 0; at < x.size(); ++at) {
      const std::int32_t before = at == 0 ? 0 : x[at - 1];
      risen.insert(risen.end(), (x[at] > before ? 1 : 0) + (x[at] > before + 500 ? 1 : 0), at);
      if (x[at] <= limit) continue;
      steps.push_back(2 * (x[at] - (hits.size() < 2 ? 0 : hits[hits.size() - 2].value)));
      hits.push_back({at, 0, 0, x[at]});
      if (steps.back() > 0) hashed = hash_step(hashed, steps.back());
    }
    const auto in = sluice::input<std::int32_t>("x");
    const sluice::signal<std::int32_t> later = sluice::window(3, difference{}, sluice::filter(in, above{limit})) * 2;
    const sluice::pipeline subject(
        sluice::inputs(in),
        sluice::outputs(sluice::find(in, above{limit}), later, sluice::reduce(sluice::filter(later, above{0}), hash{}),
                        sluice::emit<std::uint64_t>({.most = 2, .history = 1}, rises{}, in),
                        sluice::runs(in, above{limit}, sluice::maximum<std::int32_t>{})));
    test::for_random_schedules(limit + 1, 10, x.size(), [&](const sluice::schedule& how) {
      std::vector<sluice::hit<std::int32_t>> found_hits;
      ints found_steps;
      words found_hash;
      words found_rises;
      std::vector<peak_run> found_runs;
      subject.run({x}, {found_hits, found_steps, found_hash, found_rises, found_runs}, how);
      CHECK(found_hits == hits);
      CHECK(found_steps == steps);
      CHECK(found_hash == words{hashed});
      CHECK(found_rises == risen);
      CHECK(found_runs == runs_above(x, limit));
    });
  }
}

TEST_CASE("a search of a long chunk keeps its order, however dense the records are") {
  const ints x = test::integers(test::on_gpu() ? 20'000'003 : 100'003, 5);
  const auto in = sluice::input<std::int32_t>("x");
  for (const std::int32_t limit : {-1, 500, 998}) {
    ints expected;
    std::ranges::copy_if(x, std::back_inserter(expected), above{limit});
    ints kept;
    std::vector<peak_run> runs;
    sluice::pipeline(sluice::inputs(in),
                     sluice::outputs(sluice::filter(in, above{limit}),
                                     sluice::runs(in, above{limit}, sluice::maximum<std::int32_t>{})))
        .run({x}, {kept, runs}, {.device = test::accelerator(), .chunk = sluice::whole, .memory = 1U << 30U});
    CHECK((kept == expected));
    CHECK((runs == runs_above(x, limit)));
  }
}

TEST_CASE("emit looks ahead in its own channel, and sees zeros after the end") {
  const ints x = test::integers(3 * 1001, 6);
  const auto in = sluice::input<std::int32_t>("x", 3);
  const sluice::pipeline subject(
      sluice::inputs(in), sluice::outputs(sluice::emit<std::uint64_t>({.most = 2, .ahead = 2}, rises{true}, in)));
  words expected;
  for (std::size_t at = 0; at < x.size(); ++at) {
    const std::int32_t height = (at + 6 < x.size() ? x[at + 6] : 0) - x[at];
    expected.insert(expected.end(), (height > 0 ? 1 : 0) + (height > 500 ? 1 : 0), at / 3);
  }
  test::for_random_schedules(3, 10, 1001, [&](const sluice::schedule& how) {
    words found;
    subject.run({x}, {found}, how);
    CHECK(found == expected);
  });
}

TEST_CASE("absent items stay out of folds that do not commute, and emit does not look across them") {
  const std::size_t items = test::on_gpu() ? 3'000'000 : 30'000;
  const ints x = test::integers(items, 8);
  const auto in = sluice::input<std::int32_t>("x");
  const sluice::pipeline subject(
      sluice::inputs(in),
      sluice::outputs(sluice::reduce(in, hash{}), sluice::scan(in, hash{}), sluice::reduce_every(in, 5000, hash{}),
                      sluice::emit<std::uint64_t>({.most = 2, .history = 1}, rises{}, in)));
  std::mt19937_64 random(9);
  test::for_random_schedules(10, 6, items, [&](const sluice::schedule& how) {
    std::array<words, 4> found;
    std::array<words, 4> expected{words{0}};
    auto running = subject.start(
        [&](auto... more) {
          std::size_t output = 0;
          (append(found[output++], more), ...);
        },
        how);
    std::map<std::size_t, std::uint64_t> groups;
    for (std::size_t at = 0, end = 0; at < items; at = end) {
      end = std::min<std::size_t>(items, at + 1 + random() % (items / 4));
      running.push(std::span(x).subspan(at, end - at));
      for (const std::size_t first = at; at < end; ++at) {
        expected[1].push_back(expected[0][0] = hash_step(expected[0][0], x[at]));
        groups[at / 5000] = hash_step(groups[at / 5000], x[at]);
        const std::int32_t height = at == 0 ? x[0] : at == first ? 0 : x[at] - x[at - 1];
        expected[3].insert(expected[3].end(), (height > 0 ? 1 : 0) + (height > 500 ? 1 : 0), at);
      }
      const std::size_t lost = std::min<std::size_t>(items - end, 1 + random() % (random() % 2 == 0 ? 9 : 12'000));
      running.skip(lost);
      end += lost;
    }
    running.finish();
    for (const auto& [group, total] : groups) expected[2].push_back(total);
    CHECK(found == expected);
  });
}

TEST_CASE("emit reads several operands, in the room that it declares for a chunk") {
  ints x(2 * 20'000);
  const ints y = test::integers(x.size(), 7);
  const auto first = sluice::input<std::int32_t>("x", 2);
  const auto second = sluice::input<std::int32_t>("y", 2);
  const auto with = [&](const sluice::emit_options& declared) {
    return sluice::pipeline(sluice::inputs(first, second), sluice::outputs(sluice::emit<std::int32_t>(
                                                               declared, weighed_pairs{}, first, second,
                                                               sluice::table(ints{2, 3}), sluice::parameter(5))));
  };
  const auto subject = with({.history = 1, .ahead = 1, .items_per_record = 100, .extra_records = 1});
  ints expected;
  for (std::size_t at = 2; at + 2 < x.size(); at += 203) {
    x[at] = 6;
    expected.push_back((at % 2 == 0 ? 12 : 18) + y[at - 2] + y[at + 2]);
  }
  test::for_random_schedules(5, 8, 20'000, [&](sluice::schedule how) {
    ints found;
    subject.run({x, y}, {found}, how);
    CHECK(found == expected);
    how.chunk = 1000;
    const std::string message = test::error_from([&] { subject.run({ints(y.size(), 6), y}, {found}, how); });
    CHECK(test::contains(message, "more than the one record for 100 items, and 1 more"));
  });
  const sluice::schedule large{.device = test::accelerator(), .chunk = 1U << 20U};
  const auto roomy = with({.most = 64, .history = 1, .ahead = 1});
  const auto sparse = with({.most = 64, .history = 1, .ahead = 1, .items_per_record = 100});
  CHECK(10 * sparse.explain_start(large).device_bytes < roomy.explain_start(large).device_bytes);
}

TEST_CASE("one record too many fails the run at its position, and the device goes on working") {
  ints x(5000);
  x[3210] = x[4000] = 900;
  const auto in = sluice::input<std::int32_t>("x");
  const sluice::pipeline subject(
      sluice::inputs(in), sluice::outputs(sluice::emit<std::uint64_t>({.name = "rises", .history = 1}, rises{}, in)));
  test::for_random_schedules(4, 6, x.size(), [&](sluice::schedule how) {
    words found;
    const std::string message = test::error_from([&] { subject.run({x}, {found}, how); });
    CHECK(test::contains(message, "stage 'rises' failed at item 3210: it emitted more than the 1 record"));
    subject.run({ints{0, 3, 2}}, {found}, how);
    CHECK(found == words{1});
  });
}

TEST_CASE("only survivors cross the link, and they know their channel") {
  ints x(20'000);
  x[12'345] = 7;
  const auto in = sluice::input<std::int32_t>("x", 4);
  const sluice::pipeline subject(sluice::inputs(in), sluice::outputs(sluice::find(in, above{0})));
  std::vector<sluice::hit<std::int32_t>> found;
  const sluice::report done = subject.run({x}, {found}, {.device = test::accelerator(), .chunk = 1000});
  CHECK(found == std::vector<sluice::hit<std::int32_t>>{{3086, 1, 0, 7}});
  CHECK(std::ranges::find(done.parts, sluice::part::kind::download, &sluice::part::what)->bytes == sizeof found[0]);
}

TEST_CASE("a run's total is its reducer's result") {
  const auto x = sluice::input<std::int32_t>("x");
  const sluice::pipeline subject(sluice::inputs(x),
                                 sluice::outputs(sluice::runs(x, above{-9}, sluice::sum<std::int32_t>{})));
  test::for_random_schedules(1, 6, 6, [&](const sluice::schedule& how) {
    std::vector<sluice::run<std::int64_t>> found;
    subject.run({ints{-3, -4, -9, 2, -9, -1}}, {found}, how);
    CHECK(found == std::vector<sluice::run<std::int64_t>>{{0, 2, -7}, {3, 1, 2}, {5, 1, -1}});
  });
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
