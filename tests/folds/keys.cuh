// Keyed reductions and scans, against a std::map.
#pragma once

#include <doctest/doctest.h>

#include <algorithm>
#include <map>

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

TEST_CASE("a key too many, a key out of range and a time that falls fail the run at their item") {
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
    in.at[item] -= 2;
    in.check_fails(sluice::reduce_by_key(in.key, in.value, hash{}, {.capacity = 3, .per = per}),
                   "item " + std::to_string(item) + ": its time is earlier than that of the item before");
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
  CHECK(contains(refusal({.keys = 2, .per = sluice::period(in.time, 0)}), "periods of at least 1, not 0"));
  CHECK(contains(refusal({.keys = 2, .per = sluice::period(sluice::input<std::int64_t>("t", 4), 1)}),
                 "its times have the dimensions (4,) and its values (3,)"));
}
