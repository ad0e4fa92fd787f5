// Definitions at the edges of what can be asked for.
#include <doctest/doctest.h>

#include <sluice/flow/gather.hpp>
#include <sluice/flow/keys.hpp>
#include <sluice/flow/reduce.hpp>
#include <sluice/sluice.hpp>

#include "support/devices.hpp"

namespace {

using namespace sluice;
using test::contains;
using test::error_from;

TEST_CASE("frames of one item have their axis") {
  CHECK(frames(input<float>("x"), 1).dims() == dims{1});
  CHECK(frames(input<float>("x", 3), 1).dims() == dims{3, 1});
}

TEST_CASE("overlapping frames size the chunk by what they expand to") {
  const auto x = input<double>("x");
  const pipeline peaks{inputs(x), outputs(reduce_axis(frames(x, 4096, 4095), 0, maximum<double>()))};
  const std::vector<double> values(100'000);
  std::vector<double> found;
  const auto chunk_bytes = [&](const device& on) {
    return peaks.explain({values}, {found}, {.device = on}).chunk * 4096 * sizeof(double);
  };
  CHECK(chunk_bytes(device::cpu()) <= 4 << 20);
  CHECK(chunk_bytes(device::simulated()) <= 1 << 30);
}

TEST_CASE("a definition of any length can be destroyed") {
  sluice::signal<float> chain = input<float>("x");
  const std::weak_ptr first = wire_of(chain).from;
  for (int stages = 0; stages < 50'000; ++stages) chain = chain + 1.0F;
  chain = input<float>("y");
  CHECK(first.expired());
}

TEST_CASE("a period whose start does not fit fails the run") {
  const auto error_for = []<class T>(T late) {
    const auto time = input<T>("time");
    const auto counts = reduce_by_key(time * T{0}, time, maximum<T>(), {.keys = 1, .per = period(time, 10)});
    std::vector<keyed_period<T>> found;
    return error_from(
        [&] { pipeline{inputs(time), outputs(counts)}.run({std::vector{late}}, {found}, {.device = device::cpu()}); });
  };
  CHECK(error_for(INT64_MIN + 8).empty());
  CHECK(contains(error_for(INT64_MIN + 7), "the start of its period does not fit"));
  CHECK(error_for(std::uint64_t{INT64_MAX}).empty());
  CHECK(contains(error_for(UINT64_MAX - 100), "the start of its period does not fit"));
}

TEST_CASE("a parameter cannot change in mid-stream where fusion would move the change") {
  const auto x = input<float>("x");
  const parameter<float> gain(1);
  const auto zero = [](gather_index, signal_view<float>) { return 0.0F; };
  const auto late = gather<float>({.ahead = 2}, zero, x);
  const auto run = [&](const auto& scaled) {
    std::vector<float> found;
    auto live = pipeline{inputs(x), outputs(scaled + late)}.start(
        [&](chunk<float> part) { found.insert(found.end(), part.begin(), part.end()); }, {.device = device::cpu()});
    live.push(std::vector<float>(3, 1));
    live.set(gain, 5);
    live.push(std::vector<float>(1, 1));
    live.finish();
    return found;
  };
  CHECK(contains(error_from([&] { run(x * gain); }), "a stage of its own"));
  CHECK(run(stage("scaled", x * gain)) == std::vector<float>{1, 1, 1, 5});
}

}  // namespace
