// What users do at the edges of a live run or a service: late calls, retries and calls from several threads.
#include <algorithm>
#include <atomic>
#include <latch>

#include "subjects.hpp"

using namespace test;

TEST_DEVICES("results that nobody has pulled hold up neither a push nor finish, and the report counts them") {
  const ints x(100, 1);
  auto live = with_total().start({.device = device, .slots = 8});
  live.push(x);
  live.snapshot();
  live.push(x);
  live.snapshot();
  const sluice::report done = live.finish();
  CHECK(done.items == 200);
  CHECK(done.outputs == std::vector<std::uint64_t>{200, 3});
  std::vector<std::int64_t> totals;
  while (const auto results = live.next()) {
    for (const std::int64_t total : std::get<1>(*results)) totals.push_back(total);
  }
  CHECK(totals == std::vector<std::int64_t>{100, 200, 200});
}

TEST_DEVICES("an untyped output follows its vector from one run to the next") {
  const ints x = integers(1000, 1);
  for (const auto& [subject, expected] : {std::pair(doubler(), times(2, x)), std::pair(odd_values(), odd_values(x))}) {
    ints found(x.size());
    const std::array<sluice::any_output, 1> to{found};
    found = ints();
    static_cast<const sluice::any_pipeline&>(subject).run(only(x), to, {.device = device});
    CHECK(found == expected);
  }
}

TEST_DEVICES("a negative skip is refused, and the run goes on") {
  for (const auto& [subject, expected] : {std::pair(doubler(), ints{2, 4}), std::pair(running_sum(), ints{1, 3})}) {
    ints found;
    auto live = subject.start(append_to(found), {.device = device});
    live.push(ints{1});
    CHECK(contains(error_from([&] { live.skip(static_cast<std::uint64_t>(-1)); }), "gap"));
    live.push(ints{2});
    CHECK(live.finish().dropped == 0);
    CHECK(found == expected);
  }
}

TEST_DEVICES("a piece that push_to refuses is not kept") {
  const chain_data data(100);
  floats found;
  auto live = sluice::ready::fused_chain().start(append_to(found), {.device = device});
  (void)live.acquire();
  CHECK(contains(error_from([&] { live.push_to<2>(data.d); }), "commit"));
  live.commit(0);
  live.push_to<0>(data.a);
  live.push_to<1>(data.b);
  live.push_to<2>(data.d);
  live.finish();
  CHECK(found == data.result);
  CHECK(contains(error_from([&] { live.push_to<0>(data.a); }), "finish"));
}

TEST_DEVICES("several threads may finish one run") {
  const ints x = integers(5000, 1);
  ints found;
  auto live = doubler().start(append_to(found), {.device = device, .chunk = 100});
  live.push(x);
  std::array<std::uint64_t, 4> items{};
  {
    std::vector<std::jthread> finishers;
    finishers.reserve(items.size());
    for (std::uint64_t& each : items) finishers.emplace_back([&] { each = live.finish().items; });
  }
  CHECK(std::ranges::count(items, x.size()) == 4);
  CHECK(found == times(2, x));
}

TEST_DEVICES("the callback that is running when a service is cancelled is its producer's last") {
  const auto service = doubler().serve({.device = device});
  std::atomic<int> calls = 0;
  std::latch entered(1);
  std::latch released(1);
  {
    auto producer = service.connect();
    for (int sent = 0; sent < 5; ++sent) {
      producer.submit({ints(10)}, [&](sluice::chunk<number>) {
        if (++calls == 1) entered.count_down();
        released.wait();
      });
    }
    entered.wait();
    service.cancel();
    released.count_down();
    CHECK_THROWS_AS(producer.wait(), sluice::cancelled);
  }
  CHECK(calls == 1);
}

TEST_SUITE("simulated") {
  TEST_CASE("a resident kernel that is idle leaves the device") {
    const sluice::simulator gpu;
    auto producer = doubler().serve({.device = gpu, .mode = sluice::mode::resident}).connect();
    // At most two launches are queued, so a fifth means that three have left.
    for (int round = 0; round < 1000 && gpu.launches() < 5; ++round) {
      ints found;
      producer.call({ints{round}}, {found});
      CHECK(found == ints{2 * round});
      std::this_thread::sleep_for(3ms);
    }
    CHECK(gpu.launches() >= 5);
  }

  TEST_CASE("set is refused where several devices would warm up with the wrong value") {
    const sluice::parameter<number> gain(1);
    const auto two = sluice::device::several({sluice::device::simulated(), sluice::device::simulated()});
    ints found;
    auto live = scaled_sum_of_three(gain).start(append_to(found), {.device = two, .chunk = 16});
    live.push(ints(4, 1));
    CHECK(contains(error_from([&] { live.set(gain, 10); }), "several devices"));
    live.push(ints(2, 1));
    live.finish();
    CHECK(found == ints{1, 2, 3, 3, 3, 3});
  }

  TEST_CASE("a stage that looks ahead is right across devices and ranges") {
    const ints x = integers(3000, 2);
    const auto subject = plus_later(70);
    std::mt19937_64 random(2);
    for (unsigned parts = 2; parts < 6; ++parts) {
      ints found;
      subject.run({x}, {found},
                  {.device = sluice::device::several(std::vector(parts, sluice::device::simulated())),
                   .chunk = 1 + random() % 400});
      CHECK(found == plus_later(x, 70));

      found.assign(x.size(), 0);
      const std::array<sluice::any_output, 1> to{std::span(found)};
      for (const sluice::extent range : subject.split(x.size(), parts * 10)) {
        (void)subject.run_range(range, only(x), to, random_schedule(random, 200));
      }
      CHECK(found == plus_later(x, 70));
    }
  }
}
