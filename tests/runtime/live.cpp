// Runs over input that arrives with time.
#include <future>

#include "subjects.hpp"
#include "support/threads.hpp"
#include "support/wait_policy.hpp"

using namespace test;

TEST_CASE("push copies, so its pieces can be overwritten at once") {
  const ints x = integers(3000, 1);
  std::mt19937_64 random(1);
  for_random_schedules(1, 12, x.size(), [&](sluice::schedule how) {
    how.max_delay = std::chrono::microseconds(random() % 3 * 100);
    ints found;
    auto live = sum_of_three().start(
        [&](sluice::chunk<number> result) {
          CHECK(result.position == found.size());
          append_to(found)(result);
        },
        how);
    in_random_pieces(x, random, 200, [&](auto values) {
      ints piece = to_vector(values);
      CHECK(live.push(piece) == piece.size());
      std::ranges::fill(piece, -1);
    });
    CHECK(live.finish().items == x.size());
    CHECK(found == sums_of_three(x));
  });
}

TEST_DEVICES("a few items come out on flush, or after max_delay, with the state intact") {
  for (const bool flushes : {true, false}) {
    auto live = sum_of_three().start({.device = device, .chunk = 1000, .max_delay = flushes ? 24h : 1ms});
    for (const ints& expected : {ints{1, 2, 3}, ints{3, 3, 3}}) {
      live.push(ints{1, 1, 1});
      if (flushes) CHECK_FALSE(live.try_next());
      if (flushes) live.flush();
      CHECK(to_vector(live.next().value()) == expected);
    }
    CHECK_FALSE(live.finished());
    live.finish();
    CHECK(live.finished());
    CHECK_FALSE(live.next());
  }
}

TEST_DEVICES("room is filled in place, and a producer that sits on it holds no earlier item back") {
  auto live = sum_of_three().start({.device = device, .chunk = 8, .max_delay = 20ms});
  live.push(ints{1, 2});
  const auto [room] = live.acquire();
  CHECK(to_vector(live.next().value()) == ints{1, 3});
  room[0] = 10;
  room[1] = 20;
  CHECK(contains(error_from([&] { live.commit(9); }), "given 9 items"));
  CHECK(contains(error_from([&] { live.flush(); }), "committed first"));
  live.commit(2);
  live.finish();
  const auto rest = live.next().value();
  CHECK(rest.position == 2);
  CHECK(to_vector(rest) == ints{13, 32});
}

TEST_DEVICES("inputs arrive from their own threads, in pieces of their own sizes") {
  const chain_data data(20'000);
  floats found;
  auto live = sluice::ready::fused_chain().start(append_to(found), {.device = device, .chunk = 256, .memory = 60'000});
  const auto in_pieces = [](std::span<const float> all, std::size_t size, auto push) {
    return std::jthread([=] {
      for (std::size_t at = 0; at < all.size(); at += size) push(all.subspan(at, std::min(size, all.size() - at)));
    });
  };
  {
    const auto a = in_pieces(data.a, 17, [&](auto piece) { live.push_to<0>(piece); });
    const auto b = in_pieces(data.b, 20'000, [&](auto piece) { live.push_to<1>(piece); });
    const auto d = in_pieces(data.d, 1461, [&](auto piece) { live.push_to<2>(piece); });
  }
  live.push_to<1>(floats{1});
  CHECK(contains(error_from([&] { live.finish(); }), "'B' is 1 items ahead"));
  live.push_to<0>(floats{2});
  live.push_to<2>(floats{4});
  live.finish();
  floats expected = data.result;
  expected.push_back(7);
  CHECK(found == expected);
}

TEST_DEVICES("a full ring slows the producer, and held results are not recycled") {
  const ints x = integers(500, 2);
  auto live = doubler().start({.device = device, .chunk = 10, .slots = 3});
  std::atomic<std::size_t> pushed = 0;
  const std::jthread producer([&] {
    for (; pushed < x.size(); pushed += 10) live.push(std::span(x).subspan(pushed, 10));
    live.finish();
  });
  ints found;
  while (const auto result = live.next()) {
    std::this_thread::sleep_for(200us);
    CHECK(pushed <= result->position + 30);
    append_to(found)(*result);
  }
  CHECK(found == times(2, x));
}

TEST_DEVICES("dropped input is counted and placed, and stages that remember see zeros") {
  auto live = sum_of_three().start({.device = device, .chunk = 2, .slots = 2, .overload = sluice::overload::drop});
  CHECK(live.push(ints{1, 2, 3, 4, 5}) == 4);
  CHECK(std::get<0>(live.acquire()).empty());
  CHECK(to_vector(live.next().value()) == ints{1, 3});
  CHECK(to_vector(live.next().value()) == ints{6, 9});
  CHECK(live.push(ints{6, 7}) == 2);
  const auto after = live.next().value();
  CHECK(after.position == 5);
  CHECK(to_vector(after) == ints{10, 13});
  const sluice::report done = live.finish();
  CHECK(done.dropped == 1);
  REQUIRE(done.gaps.size() == 1);
  CHECK(done.gaps[0].position == 4);
}

TEST_CASE("a summary counts the positions of a long gap, and nothing is delivered for it") {
  for_random_schedules(4, 8, 1000, [&](const sluice::schedule& how) {
    ints passed;
    std::vector<std::int64_t> totals;
    auto live = with_total().start(
        [&](sluice::chunk<number> values, sluice::chunk<std::int64_t> total) {
          append_to(passed)(values);
          if (!total.empty()) totals = {static_cast<std::int64_t>(total.position), total[0]};
        },
        how);
    live.push(ints{1, 2});
    live.skip(1000);
    live.push(ints{4});
    live.skip(7);
    CHECK(live.finish().dropped == 1007);
    CHECK(passed == ints{1, 2, 4});
    CHECK(totals == std::vector<std::int64_t>{1010, 7});
  });
}

TEST_CASE("under the policy to fail, a full ring stops the run") {
  auto live = doubler().start({.device = accelerator(), .chunk = 2, .slots = 1, .overload = sluice::overload::fail});
  CHECK(contains(error_from([&] { live.push(ints{1, 2, 3}); }), "failed at item 2: the ring was full"));
}

TEST_DEVICES("cancel wakes a blocked producer and a blocked consumer, and works twice, early and from the sink") {
  const sluice::schedule how{.device = device, .chunk = 1, .slots = 2};
  auto full = doubler().start(how);
  auto producer = std::async(std::launch::async, [&] { full.push(ints(100)); });
  while (full.report().ring_depth < 2) std::this_thread::yield();
  CHECK(contains(full.status(), "slot 1 on stream"));
  full.cancel();
  full.cancel();
  CHECK_THROWS_AS(producer.get(), sluice::cancelled);
  CHECK_THROWS_AS(full.finish(), sluice::cancelled);

  std::stop_source stopper;
  auto silent = doubler().start({.device = device, .stop = stopper.get_token()});
  auto consumer = std::async(std::launch::async, [&] { silent.next(); });
  stopper.request_stop();
  CHECK_THROWS_AS(consumer.get(), sluice::cancelled);

  int calls = 0;
  std::optional<decltype(full)> own;
  own = doubler().start(
      [&](sluice::chunk<number>) {
        ++calls;
        CHECK(contains(error_from([&] { own->finish(); }), "own callback"));
        own->cancel();
      },
      how);
  CHECK_THROWS_AS(own->push(ints(100)), sluice::cancelled);
  own.reset();
  CHECK(calls == 1);
}

TEST_CASE("an empty run finishes, twice, and then takes nothing") {
  auto live = doubler().start([](sluice::chunk<number>) { FAIL("there is no result"); }, {.device = accelerator()});
  CHECK(live.finish().items == 0);
  CHECK(live.finish().chunks == 0);
  CHECK(contains(error_from([&] { live.push(ints{1}); }), "has finished"));
}

TEST_SUITE("simulated") {
  TEST_CASE("threads sleep while they wait for input or for a long kernel") {
    const sluice::simulator gpu({.kernel_bytes_per_second = 8.0 / 3600, .paced = true});  // An hour an item.
    auto live = doubler().start({.device = gpu, .chunk = 1});
    auto producer = doubler().serve({.device = accelerator(), .mode = sluice::mode::resident, .slots = 2}).connect();
    producer.submit({ints{1}}, [](sluice::chunk<number>) {});
    producer.wait();
    CHECK(other_threads_fall_asleep());

    const auto launches = gpu.launches();
    live.push(ints{1});
    auto consumer = std::async(std::launch::async, [&] { live.next(); });
    while (gpu.launches() == launches) std::this_thread::sleep_for(1ms);
    CHECK(other_threads_fall_asleep());
    live.cancel();
    CHECK_THROWS_AS(consumer.get(), sluice::cancelled);
  }

  TEST_CASE("a thread that sleeps through a long kernel gets its result") {
    const sluice::simulator gpu({.kernel_bytes_per_second = 8, .paced = true});  // A second an item.
    auto live = doubler().start({.device = gpu, .chunk = 1});
    live.push(ints{1});
    CHECK(live.next().value()[0] == 2);
  }

  TEST_CASE("a long wait for a device looks at it ever less often") {
    // Sleeps are never shorter than asked for, so no machine is fast enough to make more looks than these.
    for (const bool prompt : {false, true}) {
      const auto end = std::chrono::steady_clock::now() + 300ms;
      int looks = 0;
      sluice::detail::poll_until([&](bool) { return ++looks, std::chrono::steady_clock::now() > end; },
                                 {.prompt = prompt});
      CHECK(looks < (prompt ? 500 : 300));
    }
  }
}
