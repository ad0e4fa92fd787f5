// Keys and `split` on a source that loses items, against plain loops over those that came.
#pragma once

#include "folds/keys.cuh"
#include "folds/text.cuh"

namespace {

/// What stands in the place of its lost items is left as it was, so a stage that reads one shows.
template <class T>
class source_with_gaps : public sluice::source {
 public:
  source_with_gaps(const std::vector<T>& items, std::vector<sluice::extent> gaps)
      : bytes_(std::as_bytes(std::span(items))), gaps_(std::move(gaps)) {}

  [[nodiscard]] std::optional<std::uint64_t> size() const override { return bytes_.size(); }
  [[nodiscard]] bool random_access() const override { return true; }
  std::optional<std::size_t> read(std::span<std::byte>, time_point, const std::stop_token&) override { return {}; }
  void read_at(std::uint64_t offset, std::span<std::byte> into) override {
    std::ranges::copy(bytes_.subspan(offset, into.size()), into.begin());
  }
  [[nodiscard]] bool may_lose() const override { return true; }
  [[nodiscard]] std::vector<sluice::extent> missing(sluice::extent asked) override {
    std::vector<sluice::extent> parts;
    for (const auto [position, count] : gaps_) {
      const std::uint64_t first = std::max(position * sizeof(T), asked.position);
      const std::uint64_t end = std::min((position + count) * sizeof(T), asked.position + asked.count);
      if (first < end) parts.push_back({first, end - first});
    }
    return parts;
  }

 private:
  std::span<const std::byte> bytes_;
  std::vector<sluice::extent> gaps_;
};

std::vector<sluice::extent> random_gaps(std::size_t items, std::uint64_t seed) {
  std::mt19937_64 random(seed);
  std::vector<sluice::extent> gaps;
  for (std::size_t at = seed % 2 * 9; at < items; at += gaps.back().count + 1 + random() % 150) {
    gaps.push_back({at, std::min<std::size_t>(1 + random() % 2 * (random() % 90), items - at)});
  }
  return gaps;
}

}  // namespace

TEST_CASE("keys and periods leave absent items out") {
  for (std::uint64_t seed = 0; seed < 3; ++seed) {
    keyed_input in({2048, 512, 1 + seed / 2, 30, 100}, true);
    const std::vector<sluice::extent> gaps = random_gaps(2048, seed);
    keyed_input came = in;
    const auto width = static_cast<std::ptrdiff_t>(in.form.width);
    for (const auto [position, count] : std::vector(gaps.rbegin(), gaps.rend())) {
      const auto [first, end] = std::pair<std::ptrdiff_t, std::ptrdiff_t>(position, position + count);
      came.keys.erase(came.keys.begin() + first, came.keys.begin() + end);
      came.at.erase(came.at.begin() + first, came.at.begin() + end);
      came.values.erase(came.values.begin() + first * width, came.values.begin() + end * width);
      std::fill_n(&in.keys[position], count, 600);
      std::fill_n(&in.at[position], count, seed % 2 == 0 ? INT64_MIN : INT64_MAX);
    }
    auto [groups, running] = came.by_hand(false);
    for (const auto [position, count] : gaps)
      running.insert(running.begin() + static_cast<std::ptrdiff_t>(position) * width, count * width, 0);
    words totals(512 * width);
    for (std::size_t at = 0; at < groups.size(); ++at) totals[groups[at].key * width + at % width] = groups[at].total;
    const std::vector<period_record> periods = came.by_hand(true).first;

    const sluice::keys_per_period per{.capacity = 512, .per = sluice::period(in.time, 100)};
    const sluice::pipeline subject(
        sluice::inputs(in.key, in.time, in.value),
        sluice::outputs(sluice::reduce_by_key(in.key, in.value, hash{}, {.keys = 512}),
                        sluice::scan_by_key(in.key, in.value, hash{}, {.keys = 512}),
                        sluice::scan_by_key(in.key, in.value, hash{}, {.capacity = groups.size() / width}),
                        sluice::reduce_by_key(in.key, in.value, hash{}, per),
                        sluice::reduce_by_key(in.key, in.value, sluice::sum<std::int32_t>{}, per)));
    const auto agrees = [&, &expected_running = running](const sluice::schedule& how) {
      source_with_gaps values(in.values, [&] {
        std::vector<sluice::extent> of_values = gaps;
        for (sluice::extent& each : of_values) each = {each.position * width, each.count * width};
        return of_values;
      }());
      words found_totals, dense, sparse;
      std::vector<period_record> found_periods;
      std::vector<sluice::keyed_period<std::int64_t>> sums;
      subject.run({in.keys, in.at, values}, {found_totals, dense, sparse, found_periods, sums}, how);
      CHECK((found_totals == totals && dense == expected_running && sparse == expected_running &&
             found_periods == periods));
      CHECK(std::ranges::equal(sums, periods,
                               [](const auto& a, const auto& b) { return a.key == b.key && a.count == b.count; }));
    };
    agrees({.device = accelerator(), .chunk = sluice::whole});
    for_random_schedules(seed, 3, 2048, agrees);
  }
}

TEST_CASE("a line ends at a gap") {
  const auto in = sluice::input<char>("text");
  const sluice::pipeline subject(sluice::inputs(in),
                                 sluice::outputs(sluice::map(digest_of{}, sluice::split(in, '\n', {.longest = 41}))));
  for (std::uint64_t seed = 0; seed < 4; ++seed) {
    const text all = random_text(300, 40, '\n', seed);
    std::vector<sluice::extent> gaps = random_gaps(all.size(), seed);
    source_with_gaps source(all, gaps);
    gaps.push_back({all.size(), 0});
    std::vector<digest> lines;
    std::uint64_t start = 0;
    for (const auto [position, count] : gaps) {
      for (const auto [offset, size] : split_by_hand({all.data() + start, all.data() + position}, '\n')) {
        lines.push_back({{start + offset, size}, view_of({all.data() + start + offset, size}).hash()});
      }
      start = position + count;
    }
    std::vector<digest> found;
    const auto agrees = [&](const sluice::schedule& how) {
      subject.run({source}, {found}, how);
      CHECK((found == lines));
    };
    agrees({.device = accelerator(), .chunk = sluice::whole});
    agrees({.device = sluice::device::several({accelerator(1), accelerator(2)}), .chunk = 500});
    for_random_schedules(seed, 4, all.size(), agrees);
  }
}

TEST_CASE("a gap fails a run on records that hold their length, unless it lies before the first") {
  const auto subject = digests_of_records({.header = 1, .field_bytes = 1, .added = 0, .skip = 100, .longest = 9});
  const text all(400, 3);
  for_random_schedules(1, 4, all.size(), [&](const sluice::schedule& how) {
    std::vector<digest> found;
    source_with_gaps early(all, {{20, 80}});
    subject.run({early}, {found}, how);
    CHECK(found.size() == 100);
    source_with_gaps late(all, {{20, 5}, {251, 1}});
    CHECK(contains(error_from([&] { subject.run({late}, {found}, how); }), "failed at item 251: that byte is absent"));
  });
}
