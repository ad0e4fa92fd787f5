// `start` and `serve`.
#include <algorithm>
#include <atomic>
#include <latch>
#include <sluice/flow/live.hpp>
#include <sluice/flow/service.hpp>
#include <thread>

#include "common.hpp"

namespace released {
namespace {

using namespace std::chrono_literals;

template <class T>
void append(std::vector<T>& to, const chunk<T>& more) {
  to.insert(to.end(), more.begin(), more.end());
}

floats part_of(const floats& values, std::size_t first, std::size_t count) {
  return tabulate(count, [&](std::size_t n) { return values[first + n]; });
}

TEST_CASE("results of a live run go to a callback, with snapshots") {
  const floats a = made_up(1000);
  for (const schedule& how : schedules()) {
    INFO(describe(how));
    floats sums;
    doubles totals;
    counts covered;
    std::vector<hit<float>> hits;
    bool in_place = true;
    live<in<float>, out<float, double, hit<float>>> running = three_yields().start(
        [&](chunk<float> more, chunk<double> total, const chunk<hit<float>>& found) {
          in_place = in_place && (more.empty() || more.position == sums.size());
          append(sums, more), append(totals, total), append(hits, found);
          if (!total.empty()) covered.push_back(total.position);
        },
        how);
    CHECK(running.push(part_of(a, 0, 130)) == 130);
    running.flush();
    running.push(std::span(a).subspan(130, 270));
    running.snapshot();
    auto moved = std::move(running);
    moved.push(part_of(a, 400, 600));
    CHECK((!moved.finished() && moved.report().items <= 1000 && !moved.status().empty()));
    const report done = moved.finish();
    CHECK((moved.finished() && done.items == 1000 && done.input_bytes == 4000 && done.dropped == 0));
    CHECK((in_place && sums == sums_of_three(a) && hits == hits_above_five(a)));
    CHECK((totals == doubles{running_sums(a)[399], running_sums(a)[999]} && covered == counts{400, 1000}));
    CHECK_THROWS_AS(moved.push(a), sluice::error);
  }
}

TEST_CASE("results of a live run are pulled") {
  const floats a = made_up(1000);
  for (const schedule& how : schedules()) {
    INFO(describe(how));
    auto one = accumulating().start(how);
    auto three = three_yields().start(how);
    static_assert(std::is_same_v<decltype(one)::results, chunk<double>>);
    static_assert(std::is_same_v<decltype(three)::results, std::tuple<chunk<float>, chunk<double>, chunk<hit<float>>>>);
    CHECK(!one.try_next());
    const std::jthread pusher([&] { one.push(a), one.finish(), three.push(a), three.finish(); });
    doubles found;
    while (const std::optional<chunk<double>> more = one.next()) append(found, *more);
    CHECK(found == running_sums(a));

    floats sums;
    std::vector<hit<float>> hits;
    found.clear();
    while (!three.finished()) {
      if (const auto more = three.try_next()) {
        const auto& [some_sums, total, some_hits] = *more;
        append(sums, some_sums), append(found, total), append(hits, some_hits);
      }
      std::this_thread::yield();
    }
    CHECK((sums == sums_of_three(a) && found == doubles{running_sums(a).back()} && hits == hits_above_five(a)));
  }

  // Nothing is flushed, so only the passing of `max_delay` sends it.
  auto waiting = accumulating().start();
  waiting.push(floats{4});
  CHECK(waiting.next().value()[0] == 4);
}

TEST_CASE("inputs are pushed together, apart and in place, and a parameter changes between them") {
  const floats a = made_up(300, 1);
  const floats b = made_up(300, 2);
  const parameter<float> gain(2);
  for (const schedule& how : schedules()) {
    INFO(describe(how));
    floats found;
    auto running = weighted_sum(gain).start([&](auto more) { append(found, more); }, how);
    running.push(part_of(a, 0, 100), part_of(b, 0, 100));
    CHECK(running.set(gain, 7) == 100);
    running.push_to<1>(part_of(b, 100, 100));
    running.push_to<0>(part_of(a, 100, 30));
    running.push_to<0>(part_of(a, 130, 70));
    for (std::size_t next = 200; next < 300;) {
      const auto [room_a, room_b] = running.acquire();
      static_assert(std::is_same_v<decltype(room_a), const std::span<float>>);
      const std::size_t count = std::min({room_a.size(), room_b.size(), 300 - next, std::size_t{30}});
      std::copy_n(a.data() + next, count, room_a.data());
      std::copy_n(b.data() + next, count, room_b.data());
      running.commit(count);
      next += count;
    }
    running.finish();
    CHECK(found == tabulate(300, [&](std::size_t n) { return a[n] * (n < 100 ? 2.0F : 7.0F) + b[n]; }));
  }
}

TEST_CASE("skipped input keeps positions true, and reads as zeros") {
  floats a = made_up(300);
  std::fill_n(a.begin() + 100, 50, 0);
  const parameter<float[]> taps(floats{0, 0, 0});
  for (const schedule& how : schedules()) {
    INFO(describe(how));
    floats found(300, 99);
    auto running =
        filtered(taps).start([&](chunk<float> more) { std::ranges::copy(more, found.data() + more.position); }, how);
    CHECK(running.set(taps, floats{1, 1, 1}) == 0);
    running.push(part_of(a, 0, 100));
    running.skip(50);
    running.push(part_of(a, 150, 150));
    const report done = running.finish();
    CHECK(part_of(found, 0, 100) == part_of(sums_of_three(a), 0, 100));
    CHECK(part_of(found, 150, 150) == part_of(sums_of_three(a), 150, 150));
    REQUIRE((done.dropped == 50 && done.gaps.size() == 1));
    CHECK((done.gaps[0].position == 100 && done.gaps[0].count == 50));
  }
}

TEST_CASE("a live run that cannot keep up drops or fails, and one can be cancelled") {
  const floats much(100'000, 1);
  for (const device& where : devices()) {
    std::latch go_on(1);
    std::atomic<std::size_t> delivered = 0;
    const auto slow = [&](chunk<double> more) { go_on.wait(), delivered += more.size(); };
    auto dropping = accumulating().start(slow, {.device = where, .chunk = 16, .slots = 2, .overload = overload::drop});
    const std::size_t taken = dropping.push(much);
    go_on.count_down();
    const report done = dropping.finish();
    CHECK((taken < much.size() && done.dropped == much.size() - taken && delivered == taken && !done.gaps.empty()));

    auto failing = accumulating().start({.device = where, .chunk = 16, .slots = 2, .overload = overload::fail});
    CHECK_THROWS_AS(failing.push(much), run_error);

    auto throwing = accumulating().start([](chunk<double>) { throw std::range_error("mine"); }, {where});
    CHECK_THROWS_AS((throwing.push(floats{1}), throwing.finish()), run_error);

    auto stopped = accumulating().start({.device = where});
    stopped.cancel();
    CHECK_THROWS_AS(stopped.push(much), cancelled);
    CHECK_THROWS_AS(stopped.finish(), cancelled);
    stopped = accumulating().start([](chunk<double>) {});
    stopped.push(floats{1});
  }
}

TEST_CASE("a producer calls, submits and finishes") {
  const floats a = made_up(400);
  for (const schedule& how : schedules()) {
    INFO(describe(how));
    using takes = in<float>;
    using makes = out<float, double, hit<float>>;
    const service<takes, makes> server = three_yields().serve(how);
    producer<takes, makes> sender = server.connect();
    floats all;
    floats sums;
    doubles total;
    std::vector<hit<float>> all_hits;
    std::vector<hit<float>> hits;
    const auto keep = [&] {
      all.insert(all.end(), sums.begin(), sums.end());
      all_hits.insert(all_hits.end(), hits.begin(), hits.end());
    };

    const receipt first = sender.call({part_of(a, 0, 100)}, {sums, total, hits});
    CHECK((first.position == 0 && !first.dropped && first.outputs == counts{100, 0, hits.size()}));
    keep();

    sluice::future pending = sender.submit({part_of(a, 100, 100)}, {std::span(sums), total, hits});
    sluice::future moved = std::move(pending);
    const receipt& second = moved.get();
    CHECK((second.position == 100 && moved.ready()));
    keep();

    const auto on_result = [&](chunk<float> more, chunk<double>, chunk<hit<float>> found) {
      append(all, more), append(all_hits, found);
    };
    CHECK(sender.submit({part_of(a, 200, 100)}, on_result));
    CHECK(sender.submit({part_of(a, 300, 100)}, on_result));
    sender.wait();
    CHECK(sender.finish({sums, total, hits}).outputs.at(1) == 1);
    keep();
    CHECK((all == sums_of_three(a) && all_hits == hits_above_five(a) && total == doubles{running_sums(a).back()}));
    CHECK(server.report().items == 400);
  }
  CHECK(receipt{.position = 1, .dropped = true, .outputs = {2}}.outputs == receipt{1, true, {2}}.outputs);
}

TEST_CASE("each producer has its own state, and a cancelled service refuses all") {
  for (const device& where : devices()) {
    const auto server = accumulating().serve({where});
    std::atomic<int> right = 0;
    const auto send = [&, copy = server](std::uint32_t seed) {
      const floats a = made_up(200, seed);
      auto sender = copy.connect();
      doubles all;
      doubles found;
      for (std::size_t first = 0; first < 200; first += 20) {
        sender.call({part_of(a, first, 20)}, {found});
        all.insert(all.end(), found.begin(), found.end());
      }
      right += all == running_sums(a) ? 1 : 0;
    };
    {
      const std::jthread one(send, 1);
      const std::jthread other(send, 2);
      send(3);
    }
    CHECK(right == 3);

    auto sender = server.connect();
    doubles found;
    server.cancel();
    CHECK_THROWS_AS(sender.call({floats{1}}, {found}), cancelled);
  }
  floats found;
  weighted_sum(parameter<float>(2)).serve().connect().call({floats{1}, floats{5}}, {found});
  CHECK(found == floats{7});
}

}  // namespace
}  // namespace released
