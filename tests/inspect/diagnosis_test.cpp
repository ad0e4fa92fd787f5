#include "sluice/inspect/diagnosis.hpp"

#include "runtime/subjects.hpp"
#include "sluice/inspect/metrics.hpp"
#include "sluice/inspect/timeline.hpp"
#include "sluice/sluice.hpp"

namespace {

using namespace sluice;
using namespace test;
using inspect::diagnose;

// A slow part on the host takes this long for each chunk, and every other part some microseconds.
constexpr std::chrono::duration<double> slow{0.04};
constexpr std::size_t chunk_items = 256;
constexpr unsigned chunks = 12;
constexpr std::size_t items = chunks * chunk_items;
// A slow part of the simulated device takes so much of its own time that the host's does not matter.
constexpr double slow_bytes_per_second = 1;

void nap(std::uint64_t) { std::this_thread::sleep_for(slow); }

template <class In, class Out>
pipeline<in<In>, out<Out>> converter() {
  const auto x = input<In>("x");
  return {inputs(x), outputs(stage("convert", map([](In value) { return static_cast<Out>(value); }, x)))};
}

schedule timed_on(const device& where) {
  return {.device = where, .chunk = chunk_items, .mode = mode::streams, .threads = 3, .observe = observe::timing};
}

std::string blamed(const report& run) {
  const inspect::diagnosis found = diagnose(run);
  return found.bottleneck ? run.parts[*found.bottleneck].name : inspect::to_text(run);
}

/// The run is taken to have lasted as long as the part was busy, since a machine may stand still outside of that.
void check_naps_are_blamed(report done, const std::string& name) {
  done.seconds = part_named(done, name).busy_seconds;
  CHECK(part_named(done, name).seconds >= slow.count() * chunks);
  CHECK(blamed(done) == name);
}

template <class In, class Out>
report convert(const simulation& setup, std::optional<unsigned> streams = {}) {
  const simulator gpu(setup);
  schedule how = timed_on(gpu);
  how.streams = streams;
  std::vector<Out> result;
  report done = converter<In, Out>().run({std::vector<In>(items)}, {result}, how);
  done.seconds = gpu.virtual_seconds();
  return done;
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
    const ints x(items);
    ints result;
    const auto napping = [](std::uint64_t position, std::span<const number>, std::span<number>) { nap(position); };
    for (const schedule& how : {timed_on(simulator({.paced = true})), timed_on(device::cpu())}) {
      INFO(how.device.name());
      trickle pipe(std::as_bytes(std::span(x)), {SIZE_MAX}, nap);
      memory_file file(x);
      file.before_access = nap;
      for (source* from : std::array<source*, 2>{&pipe, &file}) {
        check_naps_are_blamed(doubler().run({*from}, {result}, how), "source");
      }
      for (const order each : {order::serial, order::parallel}) {
        check_naps_are_blamed(host_stage("nap", napping, each).run({x}, {result}, how), "nap");
      }
      collector to(nap);
      check_naps_are_blamed(doubler().run({x}, {to}, how), "sink");
    }
  }

  TEST_CASE("stages that queue for the device get their own times, and together outweigh a busy upload") {
    // For each item the kernels touch 8, 12 and 16 bytes, which take as many seconds.
    const auto x = input<number>("x");
    const auto wide = stage("widen", map([](number value) -> double { return value; }, stage("first", x * 2)));
    const pipeline subject(inputs(x), outputs(stage("heaviest", wide * 2.0)));
    const ints pageable(64 * 2048);
    const auto count = static_cast<double>(pageable.size());
    for (const double link_seconds : {8.0, 10.0}) {
      for (const bool is_pinned : {true, false}) {
        INFO(link_seconds, " seconds a byte, pinned: ", is_pinned);
        const simulator gpu(
            {.link_bytes_per_second = 1 / link_seconds, .kernel_bytes_per_second = 1, .kernels_queue = true});
        const auto pinned = pinned_copy(pageable, gpu);
        device_array<double> result(pageable.size(), gpu);
        const schedule how{
            .device = gpu, .chunk = 2048, .mode = mode::streams, .memory = 30'000, .observe = observe::timing};
        report done = is_pinned ? subject.run({pinned}, {result}, how) : subject.run({pageable}, {result}, how);
        done.seconds = gpu.virtual_seconds();
        CHECK(part_named(done, "first").busy_seconds == doctest::Approx(8 * count).epsilon(0.001));
        CHECK(part_named(done, "heaviest").busy_seconds == doctest::Approx(16 * count).epsilon(0.001));
        CHECK(part_named(done, "upload").busy_seconds == doctest::Approx(4 * link_seconds * count).epsilon(0.001));
        CHECK(blamed(done) == (4 * link_seconds > 36 ? "upload" : "heaviest"));
      }
    }
  }

  TEST_CASE("a stage whose calls hold up the host is named, though its stream is still busy with the upload") {
    constexpr double call_seconds = 1e-3;
    const simulator gpu(
        {.link_bytes_per_second = chunk_items * sizeof(number) / (0.8 * call_seconds), .issue_seconds = call_seconds});
    const auto x = pinned_copy(ints(items), gpu);
    device_array<number> result(items, gpu);
    report done = doubler().run(
        {x}, {result}, {.device = gpu, .chunk = chunk_items, .mode = mode::streams, .observe = observe::timing});
    done.seconds = part_named(done, "double").busy_seconds;
    CHECK(done.seconds >= call_seconds * static_cast<double>(done.chunks));
    CHECK(contains(diagnose(done).verdict, "Stage 'double' sets the pace, holding up the thread that issues chunks"));
  }

  TEST_CASE("a slow upload, kernel or download is named") {
    for (const int engines : {1, 2}) {
      CAPTURE(engines);
      const simulation slow_link{.copy_engines = engines, .link_bytes_per_second = slow_bytes_per_second};
      CHECK(blamed(convert<double, char>(slow_link)) == "upload");
      CHECK(blamed(convert<char, double>(slow_link)) == "download");
    }
    CHECK(blamed(convert<char, double>({.kernel_bytes_per_second = slow_bytes_per_second})) == "convert");
  }

  TEST_CASE("on one stream nothing overlaps, and no part is blamed") {
    const inspect::diagnosis found =
        diagnose(convert<double, double>({.link_bytes_per_second = slow_bytes_per_second}, 1));
    CHECK_MESSAGE(found.overlap.value_or(0) < 0.1, found.verdict);
    CHECK(!found.bottleneck);
  }

  TEST_CASE("a live run that waits for input has no bottleneck") {
    auto running = converter<char, char>().start([](chunk<char>) {}, timed_on(simulator({.paced = true})));
    CHECK(contains(diagnose(running.report()).verdict, "nothing to judge"));
    running.push(std::vector<char>(10));
    while (running.report().chunks == 0) std::this_thread::sleep_for(slow);
    std::this_thread::sleep_for(std::chrono::duration<double>(10 * running.report().seconds));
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

TEST_CASE("a stage whose calls only wait for a full device or link is not blamed") {
  const part waiting{part::kind::stage, "waits", 1, 0.05, 1, 0.05, 1};
  CHECK(blamed(made_up({waiting, {part::kind::stage, "kernel", 1, 0.95, 0.95, 0.95}})) == "kernel");
  CHECK(blamed(made_up({waiting, {part::kind::upload, "upload", 1, 0.95, 0.95}})) == "upload");
  CHECK(blamed(made_up({waiting, {part::kind::stage, "kernel", 1, 0.6, 0.6, 0.6}})) == "waits");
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
