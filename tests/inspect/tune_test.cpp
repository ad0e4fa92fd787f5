#include <cmath>
#include <random>

#include "inspect/search.hpp"
#include "runtime/subjects.hpp"

namespace {

using namespace sluice;
using namespace std::chrono_literals;
using inspect::tuning_goal;
using test::contains;

/// A machine with a known best schedule and a clock of its own. One run in ten is disturbed, and a first one is slow.
class model {
 public:
  explicit model(std::uint64_t seed) : random_(seed) {}

  inspect::detail::search_result search(const tuning_goal& goal) {
    return inspect::detail::search({explain, [this](const schedule& how) { return run(how); }, [this] { return now; }},
                                   {device::cuda(), device::cpu()}, goal);
  }

  static double rate(const schedule& how) {
    const explanation plan = explain(how);
    const auto away = [](std::size_t value, double best) {
      return std::abs(std::log2(static_cast<double>(value) / best));
    };
    if (how.device == device::cpu()) return 1e8;
    return 1e9 /
           (1 + 0.1 * away(plan.chunk, 1 << 18) + 0.1 * away(plan.streams, 8) + (plan.mode == mode::graph ? 0 : 0.1));
  }

  double now = 0;

 private:
  static explanation explain(const schedule& how) {
    if (how.chunk > 1U << 19U) throw usage_error("it does not fit");
    return {.mode = how.mode == mode::automatic ? mode::streams : how.mode,
            .chunk = how.chunk.value_or(1 << 15),
            .streams = how.streams.value_or(4),
            .threads = how.threads.value_or(1)};
  }

  report run(const schedule& how) {
    const bool first = std::exchange(last_, inspect::to_flags(how)) != inspect::to_flags(how);
    const double noise = (random_() % 10 == 0 ? 1.5 : 1) * std::uniform_real_distribution(1.0, 1.02)(random_);
    const report done{.items = 1'000'000,
                      .seconds = 1e6 / rate(how) * noise + (first ? 0.01 : 0),
                      .latency = {.p99 = static_cast<double>(*how.chunk) / rate(how)}};
    now += done.seconds;
    return done;
  }

  std::mt19937_64 random_;
  std::string last_;
};

struct sample {
  std::vector<float> values = test::noise(1 << 17, 1);
  std::vector<float> result;

  inspect::tuning tune(const tuning_goal& goal) {
    return inspect::tune(ready::fused_chain(), std::array<any_input, 3>{values, values, values},
                         std::array<any_output, 1>{result}, goal);
  }
};

}  // namespace

TEST_CASE("the search finds a noisy machine's best schedule within its budget") {
  for (std::uint64_t seed = 0; seed < 50; ++seed) {
    CAPTURE(seed);
    model machine(seed);
    CHECK(model::rate(machine.search({}).trials.front().how) == 1e9);
    CHECK(machine.now < 3.03);
  }
}

TEST_CASE("the search keeps a latency bound, or comes as near as it can") {
  CHECK(model(1).search({.latency = 15us}).trials.front().how.chunk == 8192);
  CHECK(model(1).search({.latency = 1ns}).trials.front().how.chunk == 1);
}

TEST_CASE("what is fixed is not searched") {
  for (const inspect::trial& each : model(1).search({.fixed = {.chunk = 1000, .mode = mode::mapped}}).trials) {
    CHECK(each.how.chunk == 1000);
    CHECK(each.how.mode == mode::mapped);
  }
}

TEST_CASE("what is fixed is kept, even if the sample is too short to use it") {
  const schedule fixed{.device = test::accelerator(), .chunk = 1U << 20U, .streams = 7};
  const inspect::tuning found = sample().tune({.fixed = fixed, .budget = 50ms});
  CHECK(contains(found.flags, "--chunk 1M --streams 7"));
}

TEST_CASE("flags spell what a schedule sets") {
  CHECK(inspect::to_flags({}).empty());
  CHECK(inspect::to_flags({.device = device::cpu(), .chunk = 1000}) == "--device cpu --chunk 1000");
  CHECK(inspect::to_flags({.chunk = 65536}) == "--chunk 64k");
  CHECK(inspect::to_flags({.chunk = whole}) == "--chunk whole");
  CHECK(inspect::to_flags({device::cuda(1), 2 << 20, 4, mode::graph, {}, 8}) ==
        "--device cuda:1 --chunk 2M --streams 4 --mode graph --threads 8");
}

TEST_CASE("a tuned schedule runs, and gives the same answer") {
  sample data;
  const inspect::tuning found = data.tune({.budget = 500ms, .devices = test::devices()});
  CHECK(contains(inspect::to_text(found), found.flags));
  std::vector<float> result;
  ready::fused_chain().run({data.values, data.values, data.values}, {result}, found.best);
  CHECK(std::ranges::equal(result, data.values, {}, {}, [](float value) { return value + value + value; }));
}

TEST_CASE("the verdict says when the CPU wins, and when no schedule is quick enough") {
  const device slow_gpu = simulator({.link_bytes_per_second = 5e6, .paced = true});
  CHECK(sample().tune({.budget = 0s, .devices = {slow_gpu, device::cpu()}}).verdict.starts_with("The CPU wins"));
  const inspect::tuning missed = sample().tune({.budget = 0s, .latency = 1ns});
  CHECK(!missed.meets_latency);
  CHECK(contains(missed.verdict, "No schedule"));
}

TEST_CASE("a sample that cannot be measured is refused, and a search can be cancelled") {
  CHECK(contains(test::error_from([] { sample{{}}.tune({}); }), "empty"));

  test::trickle pipe({}, {});
  CHECK(contains(test::error_from([&] { inspect::tune(ready::fused_chain(), std::array<any_input, 1>{pipe}, {}); }),
                 "'A' can be read only once"));

  std::stop_source stop;
  stop.request_stop();
  CHECK_THROWS_AS(sample().tune({.fixed = {.stop = stop.get_token()}}), cancelled);
}
