#include "sluice/inspect/diagnosis.hpp"

#include <doctest/doctest.h>

#include <thread>

#include "sluice/device/simulator.hpp"
#include "sluice/flow/pipeline.hpp"
#include "sluice/inspect/metrics.hpp"
#include "sluice/inspect/timeline.hpp"
#include "support/devices.hpp"

namespace {

using namespace sluice;
using inspect::diagnose;
using test::contains;

// The slow part takes this long for each chunk, and every other part some microseconds.
constexpr std::chrono::duration<double> slow{0.04};
constexpr std::size_t chunk_items = 256;
constexpr std::size_t items = 12 * chunk_items;
constexpr double slow_bytes_per_second = 8 * chunk_items / slow.count();

struct slow_source final : source {
  explicit slow_source(bool any_order) : any_order_(any_order) {}
  [[nodiscard]] std::optional<std::uint64_t> size() const override { return items; }
  [[nodiscard]] bool random_access() const override { return any_order_; }
  void read_at(std::uint64_t, std::span<std::byte> into) override {
    std::this_thread::sleep_for(slow);
    std::ranges::fill(into, std::byte{1});
  }
  std::optional<std::size_t> read(std::span<std::byte> into, time_point, const std::stop_token&) override {
    if (left_ == 0) return std::nullopt;
    read_at(0, into);
    left_ -= into.size();
    return into.size();
  }

 private:
  bool any_order_;
  std::size_t left_ = items;
};

struct slow_sink final : sink {
  void write(std::span<const std::byte>, const std::stop_token&) override { std::this_thread::sleep_for(slow); }
};

template <class In, class Out>
pipeline<in<In>, out<Out>> converter() {
  const auto x = input<In>("x");
  return {inputs(x), outputs(stage("convert", map([](In value) { return static_cast<Out>(value); }, x)))};
}

pipeline<in<char>, out<char>> sleeper(order how) {
  const auto x = input<char>("x");
  const auto nap = [](std::uint64_t, std::span<const char> from, std::span<char> to) {
    std::this_thread::sleep_for(slow);
    std::ranges::copy(from, to.begin());
  };
  return {inputs(x), outputs(on_host<char>("nap", how, nap, x))};
}

schedule timed_on(const device& where) {
  return {.device = where, .chunk = chunk_items, .mode = mode::streams, .threads = 3, .observe = observe::timing};
}

schedule paced(simulation setup = {}) {
  setup.paced = true;
  return timed_on(simulator(setup));
}

std::string blamed(const report& run) {
  const inspect::diagnosis found = diagnose(run);
  return found.bottleneck ? run.parts[*found.bottleneck].name : inspect::to_text(run);
}

template <class In, class Out>
report convert(const schedule& how) {
  std::vector<Out> result;
  return converter<In, Out>().run({std::vector<In>(items)}, {result}, how);
}

/// One second on 8 threads.
report made_up(std::vector<part> parts) {
  report run{.device = "cuda:0", .streams = 4, .slots = 8, .threads = 8, .chunks = 100, .seconds = 1, .timed = true};
  run.parts = std::move(parts);
  return run;
}

}  // namespace

TEST_SUITE("simulated") {
  TEST_CASE("a slow source, host stage or sink is named, on the CPU too") {
    const std::vector<char> bytes(items);
    std::vector<char> result;
    for (const schedule& how : {paced(), timed_on(device::cpu())}) {
      INFO(how.device.name());
      for (const bool parallel : {false, true}) {
        slow_source from(parallel);
        CHECK(blamed(converter<char, char>().run({from}, {result}, how)) == "source");
        CHECK(blamed(sleeper(parallel ? order::parallel : order::serial).run({bytes}, {result}, how)) == "nap");
      }
      slow_sink to;
      CHECK(blamed(converter<char, char>().run({bytes}, {to}, how)) == "sink");
    }
  }

  TEST_CASE("a slow upload, kernel or download is named") {
    for (const int engines : {1, 2}) {
      CAPTURE(engines);
      const simulation slow_link{.copy_engines = engines, .link_bytes_per_second = slow_bytes_per_second};
      CHECK(blamed(convert<double, char>(paced(slow_link))) == "upload");
      CHECK(blamed(convert<char, double>(paced(slow_link))) == "download");
    }
    CHECK(blamed(convert<char, double>(paced({.kernel_bytes_per_second = slow_bytes_per_second / 2}))) == "convert");
  }

  TEST_CASE("on one stream nothing overlaps, and no part is blamed") {
    schedule how = paced({.link_bytes_per_second = 4 * slow_bytes_per_second});
    how.streams = 1;
    const inspect::diagnosis found = diagnose(convert<double, double>(how));
    CHECK_MESSAGE(found.overlap.value_or(0) < 0.1, found.verdict);
    CHECK(!found.bottleneck);
  }

  TEST_CASE("a live run that waits for input has no bottleneck") {
    auto running = converter<char, char>().start([](chunk<char>) {}, paced());
    CHECK(contains(diagnose(running.report()).verdict, "nothing to judge"));
    running.push(std::vector<char>(10));
    std::this_thread::sleep_for(10 * slow);
    CHECK(contains(diagnose(running.finish()).verdict, "idle"));
  }
}

TEST_CASE("a part on several threads is judged by their load, not by whether one of them is at it") {
  const part upload{part::kind::upload, "upload", 1000, 3, 0.8};
  CHECK(blamed(made_up({{part::kind::staging, "staging", 1000, 2.5, 1}, upload})) == "upload");
  CHECK(blamed(made_up({{part::kind::staging, "staging", 1000, 7.5, 1}, upload})) == "staging");
  CHECK(blamed(made_up(
            {{part::kind::staging, "staging", 1000, 3, 1}, {part::kind::source, "source", 1000, 4.5, 1}, upload})) ==
        "source");
}

TEST_CASE("the advice for a copy depends on its share of the link") {
  const report run =
      made_up({{part::kind::upload, "upload", 950, 4, 1}, {part::kind::download, "download", 300, 1, 0.4}});
  CHECK(!diagnose(run).upload_share);
  CHECK(diagnose(run, {1000, 600}).upload_share.value() == doctest::Approx(0.95));
  CHECK(diagnose(run, {1000, 600}).download_share.value() == doctest::Approx(0.5));
  CHECK(contains(diagnose(run, {1000, 600}).verdict, "only fewer bytes"));
  CHECK(contains(diagnose(run, {4000, 600}).verdict, "larger chunk"));
}

TEST_CASE("overlap runs from one part after another to all behind the busiest") {
  const auto with = [](double up, double down) {
    return made_up({{part::kind::upload, "upload", 1, up, up}, {part::kind::download, "download", 1, down, down}});
  };
  CHECK(diagnose(with(0.6, 0.4)).overlap.value() == doctest::Approx(0));
  CHECK(diagnose(with(0.8, 0.4)).overlap.value() == doctest::Approx(0.5));
  CHECK(diagnose(with(1.0, 0.4)).overlap.value() == doctest::Approx(1));
  report serial = with(0.75, 0.25);
  serial.streams = 1;
  CHECK(contains(diagnose(serial).verdict, "share one stream"));
}

TEST_CASE("without a busy part, the verdict says what is missing") {
  report run = made_up({{part::kind::sink, "sink", 1, 0.1, 0.1}});
  run.timed = false;
  CHECK(contains(diagnose(run).verdict, "run with timing"));
  run.chunks = 100'000;
  CHECK(contains(diagnose(run).verdict, "larger chunk"));
}

TEST_CASE("three-way overlap needs three chunks on the device, and queueing is not copying") {
  report run = made_up({{part::kind::upload}, {part::kind::stage}, {part::kind::download}});
  run.timeline = {{0, false, 0, 0, 2, 0, 10}, {1, false, 0, 1, 1, 2, 6}, {2, false, 0, 2, 0, 3, 9}};
  CHECK(inspect::three_way_seconds(run) == 3);
  run.timeline.push_back({0, false, 0, 1, 1, 0, 4});
  CHECK(inspect::three_way_seconds(run) == 2);
  run.timeline[1].on_host = true;
  CHECK(inspect::three_way_seconds(run) == 0);
}

TEST_CASE("a label that would spoil the metrics is refused") {
  for (const char* name : {"", "9lives", "a-b", "__name__", "a\"", "kind"}) {
    CHECK_THROWS_AS(inspect::to_prometheus({}, {{name, "value"}}), usage_error);
  }
}
