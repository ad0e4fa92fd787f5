// Many producers on one pipeline.
#include <deque>
#include <future>
#include <latch>

#include "subjects.hpp"

using namespace test;
using sluice::mode;

namespace {

/// Sends `x` as messages of random sizes, by call, future and callback at random, and returns the results joined.
template <class Producer>
ints send_all(Producer producer, std::span<const number> x, std::uint64_t seed) {
  std::mt19937_64 random(seed);
  std::deque<ints> results;
  std::vector<sluice::future> futures;
  for (std::size_t at = 0, size = 0; at < x.size(); at += size) {
    size = std::min<std::size_t>(random() % (random() % 8 == 0 ? 200 : 20), x.size() - at);
    const auto message = x.subspan(at, size);
    ints& result = results.emplace_back();
    switch (random() % 3) {
      case 0: CHECK(producer.call({message}, {result}).position == at); break;
      case 1: futures.push_back(producer.submit({message}, {result})); break;
      default: producer.submit({message}, append_to(result));
    }
  }
  producer.wait();
  for (sluice::future& each : futures) CHECK(each.ready());
  ints joined;
  for (const ints& each : results) joined.insert(joined.end(), each.begin(), each.end());
  return joined;
}

void serve_many(const int_pipeline& subject, const sluice::schedule& how,
                const std::function<ints(const ints&)>& reference) {
  constexpr std::size_t producers = 15;
  constexpr std::size_t items = 1000;
  INFO(describe(how));
  const auto service = subject.serve(how);
  std::vector<std::future<ints>> found;
  while (found.size() < producers) {
    found.push_back(std::async(std::launch::async, [&, seed = found.size()] {
      return send_all(service.connect(), integers(items, seed), seed);
    }));
  }
  for (std::size_t seed = 0; seed < producers; ++seed) CHECK(found[seed].get() == reference(integers(items, seed)));
  const sluice::report done = service.report();
  CHECK(done.items == producers * items);
  CHECK(done.ring_depth == 0);
  CHECK(done.latency.median > 0);
  CHECK(done.latency.median <= done.latency.p99);
  CHECK(done.latency.p99 <= done.latency.worst);
}

template <class Producer>
void require_reversed(Producer& producer, const std::vector<std::size_t>& sizes) {
  for (const std::size_t size : sizes) {
    const ints x = integers(size, size);
    ints found;
    producer.call({x}, {found});
    CHECK(found == ints(x.rbegin(), x.rend()));
  }
}

}  // namespace

TEST_DEVICES("each producer gets its own results in its own order, with its own state") {
  for (const mode how : {mode::automatic, mode::streams, mode::graph, mode::mapped}) {
    const unsigned slots = how == mode::streams ? 3 : 16;
    serve_many(fork_and_join(), {.device = device, .chunk = 64, .mode = how, .slots = slots},
               [](const ints& x) { return times(5, x); });
    serve_many(sum_of_three(), {.device = device, .chunk = 64, .mode = how, .slots = slots}, sums_of_three);
  }
}

TEST_DEVICES("a resident kernel runs maps with tables and positions, for any number of producers") {
  const ints table = integers(1000, 9);
  for (const unsigned slots : {4, 64}) {
    serve_many(lookup(table), {.device = device, .chunk = 64, .mode = mode::resident, .slots = slots}, [&](ints x) {
      for (std::size_t at = 0; at < x.size(); ++at) x[at] = table[x[at]] + static_cast<number>(at);
      return x;
    });
  }
}

TEST_CASE("a resident kernel never takes what an earlier message left, whatever their lengths") {
  const ints all = integers(1500, 4);
  auto producer =
      doubler().serve({.device = accelerator(), .chunk = 1000, .mode = mode::resident, .slots = 1}).connect();
  std::mt19937_64 random(1);
  ints found;
  for (int round = 0; round < 5000; ++round) {
    const auto first = all.begin() + static_cast<std::ptrdiff_t>(random() % 500);
    const ints x(first, first + static_cast<std::ptrdiff_t>(random() % (round % 7 == 0 ? 1001 : 30)));
    producer.call({x}, {found});
    REQUIRE(found == times(2, x));
  }
}

TEST_CASE("producers take turns with a serial host stage") {
  std::atomic<int> inside = 0;
  std::atomic<bool> met = false;
  const auto copy = copying_after([&](std::uint64_t) {
    if (++inside > 1) met = true;
    std::this_thread::sleep_for(1ms);
    --inside;
  });
  const auto service = host_stage("copy", copy).serve({.device = sluice::device::cpu()});
  const auto send = [&] {
    auto producer = service.connect();
    ints found;
    for (int message = 0; message < 10; ++message) producer.call({ints{1}}, {found});
  };
  std::jthread other(send);
  send();
  other.join();
  CHECK_FALSE(met);
}

TEST_CASE("a resident kernel answers after a pause of any length") {
  const chain_data data(256);
  auto producer = sluice::ready::fused_chain().serve({.device = accelerator(), .mode = mode::resident}).connect();
  for (int round = 0; round < 40; ++round) {
    floats found;
    producer.call({data.a, data.b, data.d}, {found});
    CHECK(found == data.result);
    std::this_thread::sleep_for(round * 50us);
  }
}

TEST_DEVICES("a block-wide function gets each message whole") {
  for (const mode how : {mode::automatic, mode::resident}) {
    auto producer = reverser().serve({.device = device, .chunk = 1000, .mode = how}).connect();
    require_reversed(producer, {1, 33, 1000});
    ints found;
    CHECK(contains(error_from([&] { producer.call({ints(1001)}, {found}); }), "cannot be split"));
  }
}

TEST_CASE("a resident block of any size reads a message to its end, however long that takes") {
  for (const unsigned threads : {1, 33, 1024}) {
    auto producer = reverser(threads).serve({.device = accelerator(), .chunk = 5800, .mode = mode::resident}).connect();
    require_reversed(producer, {5800, 0, 1500, 1499, 2, 5800});
  }
}

TEST_CASE("what does not fit a mode is refused, with the stage named") {
  const sluice::schedule resident{.device = accelerator(), .mode = mode::resident};
  CHECK(
      contains(error_from([&] { (void)sum_of_three().serve(resident); }), "stage 'window' does not fit resident mode"));
  CHECK(
      contains(error_from([&] { (void)sluice::ready::four_stage_chain().serve(resident); }), "'Result' does not fit"));
  CHECK(contains(error_from([&] { (void)reverser().start({.device = accelerator()}); }),
                 "'reverse' works on whole messages"));
}

TEST_CASE("a producer gets its own summary, and the next one starts afresh") {
  const auto service = with_total().serve({.device = accelerator()});
  for (const number value : {3, 5}) {
    auto producer = service.connect();
    ints echo;
    std::vector<std::int64_t> total;
    producer.call({ints(10, value)}, {echo, total});
    CHECK(total.empty());
    CHECK(contains(error_from([&] { producer.call({ints(11)}, {std::span(echo), total}); }),
                   "room for 10 items but gets 11"));
    producer.finish({echo, total});
    CHECK(total == std::vector<std::int64_t>{10 * value});
  }
}

TEST_CASE("a producer that stalls or throws in its callback harms no other") {
  const auto service = doubler().serve({.device = accelerator(), .slots = 2});
  std::latch released(1);
  auto stalled = service.connect();
  for (int message = 0; message < 20; ++message)
    stalled.submit({ints{1}}, [&](sluice::chunk<number>) { released.wait(); });
  auto thrower = service.connect();
  thrower.submit({ints{1}}, [](sluice::chunk<number>) { throw std::range_error("mine"); });
  CHECK_THROWS_AS(thrower.wait(), std::range_error);
  const ints x = integers(500, 1);
  CHECK(send_all(service.connect(), x, 1) == times(2, x));
  released.count_down();
}

TEST_SUITE("simulated") {
  TEST_CASE("with one copy engine, a slow message's download holds up no other's upload") {
    const sluice::simulator gpu({.copy_engines = 1, .kernel_bytes_per_second = 800, .paced = true});  // 10 ms an item.
    const auto service = doubler().serve({.device = gpu, .chunk = 100'000, .mode = mode::streams});
    auto slow = std::async(std::launch::async, [&] {
      ints out;
      service.connect().call({ints(100'000)}, {out});
    });
    while (gpu.launches() == 0) std::this_thread::yield();
    ints found;
    service.connect().call({ints{21}}, {found});
    CHECK(found == ints{42});
    CHECK(slow.wait_for(0s) == std::future_status::timeout);
    service.cancel();
    CHECK_THROWS_AS(slow.get(), sluice::cancelled);
  }
}
