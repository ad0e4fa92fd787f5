// Threads that meet at an awkward moment.
#include <future>
#include <latch>

#include "runtime/control/stop_state.hpp"
#include "subjects.hpp"

using namespace test;

TEST_CASE("a second thread that fails goes on only once the stop has been requested") {
  sluice::detail::stop_state stop({});
  std::future<bool> second;
  stop.fail({"the first read"}, [&] {
    second = std::async(std::launch::async, [&] { return stop.fail({"the second read"}), stop.requested(); });
    second.wait_for(50ms);
  });
  CHECK(second.get());
}

TEST_CASE("push_to takes no piece once finish has ended the run") {
  for (int round = 0; round < 50; ++round) {
    std::atomic<std::size_t> delivered = 0;
    auto live = doubler().start([&](sluice::chunk<number> part) { delivered += part.size(); },
                                {.device = accelerator(), .chunk = 4});
    std::size_t taken = 0;
    std::latch started(1);
    std::jthread pusher([&] {
      for (; error_from([&] { live.push_to<0>(ints{1}); }).empty(); ++taken) {
        if (taken == 0) started.count_down();
      }
    });
    started.wait();
    live.finish();
    pusher.join();
    CHECK(delivered == taken);
  }
}

TEST_CASE("a slow progress function does not keep producers from connecting") {
  std::latch entered(1);
  std::latch connected(1);
  std::once_flag first;
  sluice::schedule how{.device = accelerator(), .streams = 1, .slots = 1};
  how.progress = [&](std::uint64_t) { std::call_once(first, [&] { entered.count_down(), connected.wait(); }); };
  const auto service = doubler().serve(how);
  auto idle = service.connect();
  ints unread;
  const sluice::future uncollected = idle.submit({ints{1}}, {unread});
  std::jthread sender([&] {  // It finds no slot, and so collects the other's result.
    ints result;
    service.connect().call({ints{1}}, {result});
  });
  entered.wait();
  auto second = std::async(std::launch::async, [&] { return service.connect(); });
  CHECK(second.wait_for(20s) == std::future_status::ready);
  connected.count_down();
}

TEST_CASE("a producer's callback cannot wait for it, and may hold its last handle") {
  const auto service = doubler().serve({.device = accelerator()});
  auto producer = std::make_shared<decltype(service.connect())>(service.connect());
  producer->submit({ints{1}}, [&](sluice::chunk<number>) { producer->wait(); });
  CHECK(contains(error_from([&] { producer->wait(); }), "callback"));

  producer = std::make_shared<decltype(service.connect())>(service.connect());
  const std::weak_ptr watched = producer;
  std::latch dropped(1);
  producer->submit({ints{1}}, [kept = producer, &dropped](sluice::chunk<number>) { dropped.wait(); });
  producer.reset();
  dropped.count_down();
  while (!watched.expired()) std::this_thread::sleep_for(1ms);
  ints result;
  service.connect().call({ints{2}}, {result});
  CHECK(result == ints{4});
}

TEST_CASE("each run has its own copy of a serial host function") {
  const auto sums = host_sum();
  auto live = sums.start({.device = accelerator()});
  for (const number expected : {1, 2}) {
    live.push(ints{1});
    live.flush();
    CHECK(live.next()->front() == expected);
    ints other;
    sums.run({ints{1000}}, {other}, {.device = accelerator()});
    CHECK(other == ints{1000});
  }
}

TEST_CASE("a download that only waits behind other chunks is no timeout" * doctest::test_suite("simulated")) {
  const auto slow = [](const sluice::context&, std::span<const number> in, std::span<number> out) {
    std::this_thread::sleep_for(60ms);
    std::ranges::copy(in, out.begin());
  };
  const auto subject =
      pipeline_of([&](const auto& x) { return sluice::custom<number>({.state = sluice::carried(0)}, slow, x); });
  const ints values = integers(20, 1);
  std::vector<std::future<std::string>> runs(24);
  for (std::uint64_t seed = 0; seed < runs.size(); ++seed) {
    runs[seed] = std::async(std::launch::async, [&, seed] {
      ints result;
      return error_from([&] {
        subject.run({values}, {result}, {.device = accelerator(seed), .chunk = 1, .threads = 8, .timeout = 900ms});
      });
    });
  }
  for (auto& each : runs) CHECK_FALSE(contains(each.get(), "download"));
}
