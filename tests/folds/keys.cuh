// Keyed reductions and scans, against a std::map.
#pragma once

#include <doctest/doctest.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "folds/hash.hpp"
#include "sluice/flow/keys.hpp"
#include "sluice/sluice.hpp"
#include "support/devices.hpp"

namespace {

using namespace test;
using sluice::dims;
using entry = sluice::keyed<std::uint64_t>;
using period_record = sluice::keyed_period<std::uint64_t>;
using times = std::vector<std::int64_t>;

constexpr std::uint64_t spreading_factor = 0x8000'0001'0000'0003U;

struct keyed_case {
  std::size_t items;
  std::size_t keys;
  std::size_t width = 1;
  unsigned hot_percent = 0;  ///< Of the items, which have one key.
  std::int64_t period = 1000;
};

/// Times start below zero, stand still at times and leap over whole periods at others.
struct keyed_input {
  keyed_case form;
  words keys;
  times at;
  ints values;
  sluice::signal<std::uint64_t> key = sluice::input<std::uint64_t>("key");
  sluice::signal<std::int64_t> time = sluice::input<std::int64_t>("time");
  sluice::signal<std::int32_t> value;

  keyed_input(const keyed_case& given, bool dense)
      : form(given),
        values(integers(form.items * form.width, form.items)),
        value(sluice::input<std::int32_t>("value", form.width)) {
    std::mt19937_64 random(form.items + form.keys);
    for (std::int64_t now = -2500; keys.size() < form.items; now += random() % 997 == 0 ? 3000 : random() % 3) {
      const std::uint64_t small = random() % 100 < form.hot_percent ? form.keys / 2 : random() % form.keys;
      keys.push_back(dense ? small : small * spreading_factor - 1);
      at.push_back(now);
    }
  }

  [[nodiscard]] std::int64_t start_of(std::size_t item) const {
    return (at[item] + 10'000 * form.period) / form.period * form.period - 10'000 * form.period;
  }

  /// The record of each group and column, in order of appearance, and each value's running result.
  [[nodiscard]] std::pair<std::vector<period_record>, words> by_hand(bool periods) const {
    std::vector<period_record> groups;
    words running;
    std::map<std::pair<std::int64_t, std::uint64_t>, std::size_t> places;
    for (std::size_t item = 0; item < keys.size(); ++item) {
      const std::int64_t start = periods ? start_of(item) : 0;
      const auto [found, is_new] = places.try_emplace({start, keys[item]}, groups.size());
      if (is_new) groups.insert(groups.end(), form.width, {start, keys[item], 0, 0});
      for (std::size_t column = 0; column < form.width; ++column) {
        period_record& group = groups[found->second + column];
        ++group.count;
        running.push_back(group.total = hash_step(group.total, values[item * form.width + column]));
      }
    }
    return {groups, running};
  }

  template <class T>
  [[nodiscard]] auto giving(const sluice::signal<T>& result) const {
    return sluice::pipeline(sluice::inputs(key, time, value), sluice::outputs(result));
  }

  /// In one chunk, at random schedules and live; and if it `splits`, on several devices and in ranges.
  template <class T>
  void check(const sluice::signal<T>& result, const std::vector<T>& expected, bool splits) const {
    INFO(form.items, " items of ", form.width, " with ", form.keys, " keys and periods of ", form.period);
    const auto subject = giving(result);
    std::vector<T> found;
    const auto agrees = [&](const sluice::schedule& how) {
      subject.run({keys, at, values}, {found}, how);
      CHECK((found == expected));
    };
    agrees({.device = accelerator(), .chunk = sluice::whole});
    const std::size_t chunk = form.items / 7 + 1;
    if (values.size() < 50'000) for_random_schedules(form.items, 4, form.items, agrees);

    found.clear();
    auto live =
        subject.start([&](sluice::chunk<T> more) { append(found, more); }, {.device = accelerator(), .chunk = chunk});
    live.push(keys, at, values);
    live.flush();
    live.finish();
    CHECK((found == expected));
    if (!splits) return;

    agrees({.device = sluice::device::several({accelerator(1), accelerator(2)}), .chunk = chunk});
    const std::array<sluice::any_input, 3> inputs{keys, at, values};
    const std::array<sluice::any_output, 1> outputs{found};
    std::vector<std::vector<std::byte>> partials;
    found.clear();
    for (const sluice::extent range : subject.split(form.items, 3)) {
      partials.push_back(subject.run_range(range, inputs, outputs, {.device = devices().back()}).bytes);
    }
    subject.merge(partials, outputs, {.device = accelerator()});
    CHECK((found == expected));
  }

  /// Each schedule must fail with these words.
  template <class T>
  void check_fails(const sluice::signal<T>& result, const std::string& words) const {
    const auto fails = [&](sluice::schedule how) {
      std::vector<T> found;
      const std::string message = error_from([&] { giving(result).run({keys, at, values}, {found}, how); });
      CHECK_MESSAGE(contains(message, words), message);
    };
    fails({.device = accelerator(), .chunk = sluice::whole});
    for_random_schedules(words.size(), 4, form.items, fails);
  }
};

const keyed_case cases[] = {{0, 3},
                            {1, 1},
                            {700, 5},
                            {9001, 512},
                            {9001, 513, 1, 90, 7},
                            {6000, 40, 3, 0, 1},
                            {900, 7, 70, 50, 100},
                            {40, 4, 2500},
                            {300'000, 280'000, 1, 30, 100'000}};

/// It has padding within and at its end, and keys differ in one member or another.
struct wide_key {
  std::uint8_t kind;
  std::uint32_t addresses[4];
  std::uint16_t port;

  bool operator==(const wide_key&) const = default;
};

struct widen {
  SLUICE_FN wide_key operator()(std::uint64_t key) const {
    return {static_cast<std::uint8_t>(key % 2),
            {7, 7, static_cast<std::uint32_t>(key / 6), 7},
            static_cast<std::uint16_t>(key / 2 % 3)};
  }
};

/// A feed whose items are out of order by up to `jitter`.
struct late_feed {
  std::int64_t period;
  std::int64_t lateness;
  std::size_t capacity;
  keyed_input in;

  late_feed(const keyed_case& form, std::int64_t its_lateness, std::int64_t jitter, std::size_t its_capacity)
      : period(form.period), lateness(its_lateness), capacity(its_capacity), in(form, true) {
    std::mt19937_64 random(form.items);
    for (std::int64_t& time : in.at) time -= static_cast<std::int64_t>(random() % (jitter + 1));
  }

  /// The records, or else what the error must say.
  template <class Total, class Step>
  std::pair<std::vector<sluice::keyed_period<Total>>, std::string> by_hand(Total first, const Step& step) const {
    std::map<std::int64_t, std::vector<sluice::keyed_period<Total>>> periods;
    std::map<std::pair<std::int64_t, std::uint64_t>, std::size_t> places;
    const std::size_t width = in.form.width;
    std::int64_t latest = INT32_MIN;
    for (std::size_t item = 0; item < in.keys.size(); latest = std::max(latest, in.at[item++])) {
      const std::int64_t start = in.start_of(item);
      if (latest >= start + period + lateness) return {{}, "item " + std::to_string(item) + ": its period has closed"};
      auto& records = periods[start];
      const auto [found, is_new] = places.try_emplace({start, in.keys[item]}, records.size());
      if (is_new) records.insert(records.end(), width, {start, in.keys[item], 0, first});
      if (records.size() > capacity * width) return {{}, "item " + std::to_string(item) + ": it has more keys"};
      for (std::size_t column = 0; column < width; ++column) {
        auto& record = records[found->second + column];
        record = {start, record.key, record.count + 1, step(record.total, in.values[item * width + column])};
      }
    }
    std::vector<sluice::keyed_period<Total>> all;
    for (const auto& each : periods) append(all, each.second);
    return {all, ""};
  }

  /// Returns what the error said, if there had to be one.
  template <class Reducer, class Total, class Step>
  std::string check(const Reducer& reducer, Total first, const Step& step) const {
    const auto [records, failure] = by_hand(first, step);
    const sluice::keys_per_period which{.capacity = capacity, .per = sluice::period(in.time, period, lateness)};
    const auto narrow = sluice::reduce_by_key(in.key, in.value, reducer, which);
    if (!failure.empty()) return in.check_fails(narrow, failure), failure;
    if (in.form.items % 2 == 0) return in.check(narrow, records, false), failure;
    std::vector<sluice::keyed_period<Total, wide_key>> wide;
    wide.reserve(records.size());
    for (const auto& [start, key, count, total] : records) wide.push_back({start, widen()(key), count, total});
    in.check(sluice::reduce_by_key(sluice::map(widen{}, in.key), in.value, reducer, which), wide, false);
    return failure;
  }
};

std::int64_t sum_step(std::int64_t before, std::int32_t value) { return before + value; }

}  // namespace

TEST_CASE("dense keys are reduced and scanned in order") {
  for (const keyed_case& form : cases) {
    const keyed_input in(form, true);
    const auto [groups, running] = in.by_hand(false);
    words totals(form.keys * form.width);
    for (std::size_t at = 0; at < groups.size(); ++at)
      totals[groups[at].key * form.width + at % form.width] = groups[at].total;
    in.check(sluice::reduce_by_key(in.key, in.value, hash{}, {.keys = form.keys}), totals, true);
    in.check(sluice::scan_by_key(in.key, in.value, hash{}, {.keys = form.keys}), running, false);
  }
}

TEST_CASE("any 64-bit keys are reduced and scanned in order, and listed as they first appear") {
  for (const keyed_case& form : cases) {
    const keyed_input in(form, false);
    const auto [groups, running] = in.by_hand(false);
    std::vector<entry> entries;
    for (const period_record& group : groups) entries.push_back({group.key, group.count, group.total});
    entries.resize(form.keys * form.width);
    in.check(sluice::reduce_by_key(in.key, in.value, hash{}, {.capacity = form.keys}), entries, true);
    in.check(sluice::scan_by_key(in.key, in.value, hash{}, {.capacity = form.keys}), running, false);
  }
}

TEST_CASE("periods close into records, the last one too") {
  for (const keyed_case& form : cases) {
    for (const bool dense : {true, false}) {
      const keyed_input in(form, dense);
      const std::vector<period_record> records = in.by_hand(true).first;
      std::map<std::int64_t, std::size_t> keys_in{{0, 1}};
      for (const period_record& each : records) ++keys_in[each.start];
      const std::size_t most = std::ranges::max_element(keys_in, {}, [](auto pair) { return pair.second; })->second;
      const sluice::keys_per_period which{.keys = dense ? form.keys : 0,
                                          .capacity = dense ? 0 : (most + form.width - 1) / form.width,
                                          .per = sluice::period(in.time, form.period)};
      in.check(sluice::reduce_by_key(in.key, in.value, hash{}, which), records, false);
    }
  }
}

TEST_CASE("items may come in any order until their period closes, and keys may be structs") {
  std::map<std::string, unsigned> outcomes;
  for (std::uint64_t seed = 0; seed < (on_gpu() ? 150 : 24); ++seed) {
    std::mt19937_64 random(seed);
    const auto one_of = [&](std::initializer_list<std::int64_t> list) { return list.begin()[random() % list.size()]; };
    const keyed_case form{random() % (seed % 50 == 49 ? 300'000 : 3000),
                          static_cast<std::size_t>(one_of({1, 5, 40, 700})), seed % 8 == 7 ? 3U : 1U,
                          static_cast<unsigned>(one_of({0, 0, 80})), one_of({1, 7, 100, 5000})};
    const std::int64_t lateness =
        one_of({0, 1, form.period, form.period + 1, 3 * form.period, form.keys < 10 ? 600 * form.period : 9});
    const late_feed feed(form, lateness, seed % 6 == 4 ? 7000 : std::min<std::int64_t>(lateness, 4000),
                         seed % 5 == 2 ? form.keys / 30 + 1 : form.keys);
    INFO("seed ", seed, ", lateness ", lateness);
    const std::string failure = seed % 3 == 0   ? feed.check(hash{}, std::uint64_t{0}, hash_step)
                                : seed % 3 == 1 ? feed.check(sluice::sum<std::int32_t>{}, std::int64_t{0}, sum_step)
                                                : feed.check(sluice::minimum<std::int32_t>{}, INT32_MAX,
                                                             [](int a, int b) { return std::min(a, b); });
    ++outcomes[failure.substr(failure.find(':') + 1)];
  }
  CHECK(outcomes.size() == 3);
}

TEST_CASE("order within a period needs no lateness, and open periods survive a checkpoint") {
  for (const std::int64_t lateness : {0, 250}) {
    late_feed feed({2000, 9, 1, 0, 100}, lateness, lateness, 9);
    for (std::size_t item = 0; item < 2000; ++item) feed.in.at[item] = feed.in.start_of(item) + item * 37 % 100;
    if (lateness != 0) feed.lateness += 100;
    const auto [records, failure] = feed.by_hand(std::uint64_t{0}, hash_step);
    REQUIRE(failure.empty());
    const auto giving = [&](std::int64_t allowed) {
      return feed.in.giving(sluice::reduce_by_key(feed.in.key, feed.in.value, hash{},
                                                  {.capacity = 9, .per = sluice::period(feed.in.time, 100, allowed)}));
    };
    std::vector<period_record> found;
    const auto keep = [&](sluice::chunk<period_record> more) { append(found, more); };
    std::vector<std::byte> saved;
    for (std::size_t first = 0; first < 2000; first += 400) {
      sluice::schedule how{.device = first % 800 == 0 ? accelerator() : sluice::device::cpu(), .chunk = 130};
      if (first != 0) how.resume = saved;
      auto live = giving(feed.lateness).start(keep, how);
      live.push(std::span(feed.in.keys).subspan(first, 400), std::span(feed.in.at).subspan(first, 400),
                std::span(feed.in.values).subspan(first, 400));
      if (first == 1600) live.finish();
      if (first != 1600) saved = live.suspend();
    }
    CHECK((found == records));
    CHECK(contains(error_from([&] { (void)giving(feed.lateness + 1).start(keep, {.resume = saved}); }),
                   "another definition"));
  }
}

TEST_CASE("sums of integers are listed as their keys first appear, in chunks of any length") {
  // A GPU enters millions of keys into its table a slice at a time.
  const std::size_t items = on_gpu() ? 5'000'000 : 5000;
  for (const std::size_t keys : {std::size_t{3}, items / 9}) {
    keyed_input in({items, keys, 1, 20}, true);
    std::vector<std::size_t> places(keys);
    std::vector<sluice::keyed<std::int64_t, wide_key>> wide;
    std::vector<sluice::keyed<std::int64_t>> narrow;
    for (std::size_t item = 0; item < items; ++item) {
      if (places[in.keys[item]] == 0) places[in.keys[item]] = (narrow.push_back({in.keys[item], 0, 0}), narrow.size());
      ++narrow[places[in.keys[item]] - 1].count;
      narrow[places[in.keys[item]] - 1].total += in.values[item];
    }
    wide.reserve(narrow.size());
    for (const auto& [key, count, total] : narrow) wide.push_back({widen()(key), count, total});
    const sluice::sparse_keys which{.capacity = narrow.size()};
    const sluice::sum<std::int32_t> add;
    in.check(sluice::reduce_by_key(in.key, in.value, add, which), narrow, true);
    in.check(sluice::reduce_by_key(sluice::map(widen{}, in.key), in.value, add, which), wide, true);

    const std::size_t too_many = items / 2 + 1;
    const std::size_t room = std::set(in.keys.begin(), in.keys.begin() + too_many).size();
    std::iota(in.keys.begin() + too_many, in.keys.end(), keys);
    const std::string message = "item " + std::to_string(too_many) + ": it has more keys";
    in.check_fails(sluice::reduce_by_key(in.key, in.value, add, {.capacity = room}), message);
    in.check_fails(sluice::scan_by_key(in.key, in.value, hash{}, {.capacity = room}), message);
  }
}

TEST_CASE("a key's padding does not count") {
  std::vector<wide_key> keys(100);
  for (std::size_t item = 0; item < keys.size(); ++item) {
    std::memset(static_cast<void*>(&keys[item]), static_cast<int>(item), sizeof(wide_key));
    keys[item].kind = 1;
    keys[item].port = item % 2;
    std::ranges::fill(keys[item].addresses, 2);
  }
  const auto key = sluice::input<wide_key>("key");
  const auto value = sluice::input<std::int32_t>("value");
  const sluice::pipeline subject(sluice::inputs(key, value),
                                 sluice::outputs(sluice::scan_by_key(key, value, hash{}, {.capacity = 2})));
  for (const sluice::device& device : devices()) {
    words found;
    subject.run({keys, ints(100, 1)}, {found}, {.device = device});
    CHECK(found.at(99) == hash_step(found.at(96), 1));
  }
}

TEST_CASE("a key too many, a key out of range and a time whose period has closed fail the run at their item") {
  keyed_input in({5000, 6}, true);
  const auto per = sluice::period(in.time, 10);
  in.keys[3333] = 6;
  in.keys[4000] = UINT64_MAX;
  in.check_fails(sluice::reduce_by_key(in.key, in.value, hash{}, {.keys = 6}),
                 "stage 'reduce_by_key' failed at item 3333: its key is not from 0 to 5");
  in.check_fails(sluice::scan_by_key(in.key, in.value, hash{}, {.keys = 7, .name = "running"}),
                 "stage 'running' failed at item 4000: its key is not from 0 to 6");
  in.check_fails(sluice::reduce_by_key(in.key, in.value, hash{}, {.keys = 6, .per = per}), "item 3333: its key is not");
  in.check_fails(sluice::reduce_by_key(in.key, in.value, hash{}, {.capacity = 7}),
                 "item 4000: it has more keys than its capacity of 7");
  in.check_fails(sluice::scan_by_key(in.key, in.value, hash{}, {.capacity = 6}), "item 3333: it has more keys");

  for (std::size_t item = 0; item < in.keys.size(); ++item) {
    in.at[item] = static_cast<std::int64_t>(item) - 100;
    in.keys[item] = item / 10 + item % 3;
  }
  in.keys[2718] = 0;
  in.check_fails(sluice::reduce_by_key(in.key, in.value, hash{}, {.capacity = 3, .per = per}),
                 "item 2718: it has more keys in one period than its capacity of 3");
  for (const std::size_t item : {2505, 1000}) {
    in.at[item] -= 11;
    in.check_fails(
        sluice::reduce_by_key(in.key, in.value, hash{}, {.capacity = 3, .per = per}),
        "item " + std::to_string(item) + ": its period has closed, since its time is more than the lateness of 0");
  }
}

TEST_CASE("keys that only overflow when devices merge their tables fail the run too") {
  keyed_input in({400, 1}, true);
  for (std::size_t item = 0; item < in.keys.size(); ++item) in.keys[item] = item / 100;
  const auto subject = in.giving(sluice::reduce_by_key(in.key, in.value, hash{}, {.capacity = 3}));
  std::vector<entry> found;
  const sluice::schedule two{.device = sluice::device::several({accelerator(1), accelerator(2)}), .chunk = 70};
  CHECK(contains(error_from([&] { subject.run({in.keys, in.at, in.values}, {found}, two); }),
                 "stage 'reduce_by_key' failed at item 300: it has more keys"));
}

TEST_CASE("keys of the wrong shape or number are refused when the stage is defined") {
  const keyed_input in({0, 1, 3}, true);
  const auto pairs = sluice::input<std::uint64_t>("pairs", 2);
  CHECK(sluice::reduce_by_key(in.key, in.value, hash{}, {.keys = 5}).dims() == dims{5, 3});
  CHECK(contains(error_from([&] { sluice::reduce_by_key(pairs, in.value, hash{}, {.keys = 5}); }),
                 "its keys have the dimensions (2,) and its values (3,)"));
  CHECK(contains(error_from([&] { sluice::scan_by_key(in.key, in.value, hash{}, {.keys = 0}); }), "from 1 to 2^28"));
  const auto refusal = [&](const sluice::keys_per_period& which) {
    return error_from([&] { sluice::reduce_by_key(in.key, in.value, hash{}, which); });
  };
  CHECK(
      contains(refusal({.keys = 2, .capacity = 2, .per = sluice::period(in.time, 1)}), "either `keys` or `capacity`"));
  for (const std::int64_t lateness : {std::int64_t{-1}, std::int64_t{40'961}, INT64_MAX}) {
    CHECK(contains(refusal({.keys = 2, .per = sluice::period(in.time, 10, lateness)}),
                   "lateness from 0 to 4096 periods"));
  }
  CHECK(contains(refusal({.keys = 1 << 28, .per = sluice::period(in.time, 10, 1)}), "for each of 2 open periods"));
  CHECK(
      contains(error_from([&] { sluice::reduce_by_key(sluice::map(widen{}, in.key), in.value, hash{}, {.keys = 5}); }),
               "needs a `capacity` in place of `keys`"));
  CHECK(contains(refusal({.keys = 2, .per = sluice::period(in.time, 0)}), "periods of at least 1, not 0"));
  CHECK(contains(refusal({.keys = 2, .per = sluice::period(sluice::input<std::int64_t>("t", 4), 1)}),
                 "its times have the dimensions (4,) and its values (3,)"));
}
