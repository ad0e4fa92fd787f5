// Gaps that sources report and that messages leave. tests/python/gaps_test.py puts random stages after skips.
#include <numeric>

#include "runtime/subjects.hpp"
#include "sluice/flow/absent.hpp"
#include "sluice/flow/custom.hpp"

namespace {

using namespace test;
using sluice::extent;

/// Values from 1 up, with zeros for the bytes that it lost. Its gaps start and end anywhere within an item.
class lossy_source : public sluice::source {
 public:
  lossy_source(std::size_t items, std::mt19937_64& random, bool is_file)
      : values(items), absent(items), is_file_(is_file) {
    std::iota(values.begin(), values.end(), 1);
    for (std::size_t at = random() % 40; at < items * sizeof(number); at += 1 + random() % 400) {
      const extent lost = lost_.emplace_back(at, std::min<std::size_t>(1 + random() % 90, items * sizeof(number) - at));
      for (; at < lost.position + lost.count; ++at) {
        values[at / sizeof(number)] = 0;
        absent[at / sizeof(number)] = true;
      }
    }
  }

  [[nodiscard]] std::optional<std::uint64_t> size() const override {
    return is_file_ ? std::optional(values.size() * sizeof(number)) : std::nullopt;
  }
  [[nodiscard]] bool random_access() const override { return is_file_; }
  void read_at(std::uint64_t offset, std::span<std::byte> into) override {
    std::ranges::copy(std::as_bytes(std::span(values)).subspan(offset, into.size()), into.begin());
  }
  std::optional<std::size_t> read(std::span<std::byte> into, time_point, const std::stop_token&) override {
    into = into.first(std::min(into.size(), values.size() * sizeof(number) - next_));
    read_at(std::exchange(next_, next_ + into.size()), into);
    return into.empty() ? std::nullopt : std::optional(into.size());
  }
  [[nodiscard]] bool may_lose() const override { return true; }
  [[nodiscard]] std::vector<extent> missing(extent) override { return lost_; }
  [[nodiscard]] std::uint64_t next_byte() const override { return next_; }

  ints values;
  std::vector<bool> absent;

 private:
  bool is_file_;
  std::vector<extent> lost_;
  std::size_t next_ = 0;
};

/// The total of the sums of three that have all their values, from item `first` on.
std::int64_t total_of_whole_sums(const lossy_source& from, std::size_t first = 0) {
  const ints sums = sums_of_three(ints(from.values.begin() + first, from.values.end()));
  std::int64_t total = 0;
  for (std::size_t at = 0; at < sums.size(); ++at) {
    const auto newest = from.absent.begin() + first + at;
    if (std::count(newest - std::min<std::size_t>(at, 2), newest + 1, true) == 0) total += sums[at];
  }
  return total;
}

auto sums_and_their_total() {
  const auto x = sluice::input<number>("x");
  const auto [sums, total] = with_total()(sum_of_three()(x));
  return sluice::pipeline(sluice::inputs(x), sluice::outputs(sums, total));
}

}  // namespace

TEST_CASE("what a source lost is left out of a summary, and keeps its place in an array") {
  std::mt19937_64 random(1);
  const auto subject = sums_and_their_total();
  for_random_schedules(2, 24, 2000, [&](sluice::schedule how) {
    if (random() % 3 == 0) how.device = sluice::device::several({accelerator(1), accelerator(2)});
    lossy_source from(2000, random, random() % 2 == 0);
    ints sums;
    std::vector<std::int64_t> total;
    const sluice::report done = subject.run({from}, {sums, total}, how);
    CHECK(sums == sums_of_three(from.values));
    CHECK(total == std::vector{total_of_whole_sums(from)});
    CHECK(std::cmp_equal(done.dropped, std::ranges::count(from.absent, true)));
    std::vector<bool> listed(2000);
    for (const extent each : done.gaps) std::fill_n(listed.begin() + each.position, each.count, true);
    CHECK(listed == from.absent);
  });
}

TEST_DEVICES("a run knows the gaps of a source that was read before, and those before a checkpoint") {
  std::mt19937_64 random(3);
  const auto subject = sums_and_their_total();
  ints sums;
  std::vector<std::int64_t> total;
  lossy_source begun(500, random, false);
  std::array<number, 25> header{};
  begun.read(std::as_writable_bytes(std::span(header)), {}, {});
  subject.run({begun}, {sums, total}, {.device = device, .chunk = 16});
  CHECK(total == std::vector{total_of_whole_sums(begun, header.size())});

  lossy_source file(200, random, true);
  std::vector<std::vector<std::byte>> checkpoints;
  sluice::schedule how{.device = device, .chunk = 3};
  how.checkpoint_every = 0s;
  how.on_checkpoint = [&](std::span<const std::byte> bytes) { checkpoints.push_back(to_vector(bytes)); };
  subject.run({file}, {sums, total}, how);
  REQUIRE(checkpoints.size() > 50);
  for (const std::vector<std::byte>& each : checkpoints) {
    sluice::schedule resuming{.device = device, .chunk = 64};
    resuming.resume = each;
    subject.run({file}, {sums, total}, resuming);
    CHECK(total == std::vector{total_of_whole_sums(file)});
  }
}

TEST_DEVICES("a loss in one input leaves the other whole") {
  std::mt19937_64 random(4);
  lossy_source from(300, random, false);
  const ints ones(300, 1);
  const auto x = sluice::input<number>("x");
  const auto y = sluice::input<number>("y");
  ints filled;
  std::vector<std::int64_t> total;
  sluice::pipeline(sluice::inputs(x, y), sluice::outputs(sluice::fill(x, -1), column_sums(1)(y)))
      .run({from, ones}, {filled, total}, {.device = device, .chunk = 50});
  std::ranges::replace(from.values, 0, -1);
  CHECK(filled == from.values);
  CHECK(total == std::vector<std::int64_t>{300});
}

TEST_DEVICES("pulled results come in stretches around the gaps, also from one chunk") {
  auto running = plus_later(10).start({.device = device, .chunk = 64});
  ints x(30, 1);
  for (int round = 0; round < 3; ++round) {
    running.push(ints(2, 1));
    running.skip(2);
    std::fill_n(x.begin() + 4 * round + 2, 2, 0);
  }
  running.push(ints(18, 1));
  std::jthread finishing([&] { CHECK(running.finish().outputs[0] == 24); });
  const ints all = plus_later(x, 10);
  std::vector<std::uint64_t> positions;
  while (const auto more = running.next()) {
    CHECK(std::ranges::equal(*more, std::span(all).subspan(more->position, more->size())));
    for (std::size_t at = 0; at < more->size(); ++at) positions.push_back(more->position + at);
  }
  CHECK(positions.size() == 24);
  CHECK(std::ranges::is_sorted(positions));
  CHECK(std::ranges::none_of(positions, [&](std::uint64_t at) { return x[at] == 0; }));
}

TEST_CASE("a stage of one's own finds the gaps in its context") {
  const auto marking = [](const sluice::context& at, std::span<const number>, std::span<number> out) {
    for (std::size_t index = 0; index < out.size(); ++index) {
      const std::uint64_t before = at.input.known.position + index - 2;
      out[index] = std::ranges::any_of(at.gaps, [&](extent each) { return before - each.position < each.count; });
    }
  };
  const auto subject = pipeline_of([&](const auto& x) { return sluice::custom<number>({.history = 2}, marking, x); });
  ints found;
  auto running = subject.start(append_to(found), {.device = sluice::device::simulated(), .chunk = 1});
  running.push(ints{5, 5});
  running.skip(1000);
  running.push(ints{5, 5, 5});
  running.finish();
  CHECK(found == ints{0, 0, 1, 1, 0});
}

TEST_DEVICES("a group that a dropped message cuts short comes to the next callback, at its true position") {
  constexpr std::size_t length = 11;
  const auto service = sums_of_groups(3).serve({.device = device, .chunk = 16, .overload = sluice::overload::drop});
  auto producer = service.connect();
  ints x;
  ints found(1000, -1);
  std::atomic<bool> is_held = true;
  const auto take = [&](sluice::chunk<number> more) {
    is_held.wait(true);
    std::ranges::copy(more, found.data() + more.position);
  };
  const auto send = [&] {
    const bool taken = producer.submit({ints(length, static_cast<number>(x.size() + 1))}, take);
    x.resize(x.size() + length, taken ? static_cast<number>(x.size() + 1) : 0);
    return taken;
  };
  while (send()) continue;
  is_held = false;
  is_held.notify_all();
  for (int more = 0; more < 6; ++more) {
    producer.wait();
    REQUIRE(send());
  }
  producer.wait();
  ints expected = sums_of_groups(x, 3);
  std::ranges::replace(expected, 0, -1);
  found.resize(expected.size());
  CHECK(found == expected);
}
