// Searches, runs and `emit`, against loops over the whole input.
#pragma once

#include <doctest/doctest.h>

#include <algorithm>
#include <map>

#include "folds/hash.hpp"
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

}  // namespace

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
