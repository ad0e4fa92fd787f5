// The signal pipelines against the link, and on the CPU.
#include "groups/groups.hpp"
#include "work/chain_work.hpp"
#include "work/signal_work.hpp"

namespace bench {
namespace {

struct signal_race {
  const char* title;
  workload_maker make;
  double pinned_goal;
  std::vector<goal> pageable_goals;
  bool downloads_as_much = false;
};

void run_race(workbench& bench, const signal_race& race) {
  const std::size_t bytes = bench.array_bytes();
  arena pageable = bench.pageable();
  const contender on_cpu =
      race.make(pageable, bytes / 4).by_sluice("sluice, CPU device", {.device = sluice::device::cpu()});
  if (!bench.has_gpu()) {
    bench.race(bench.rounds(5), on_cpu);
    return bench.skip("the other rows need a GPU");
  }
  arena pinned = bench.pinned();
  const workload direct = race.make(pinned, bytes);
  const std::span up(direct.inputs.front().data, bytes);
  const auto [ceiling, from_pinned, from_pageable, cpu] =
      bench.race(bench.rounds(9),
                 race.downloads_as_much ? link(bench, "link, both ways", up, pinned.take<std::byte>(bytes))
                                        : link(bench, "link, up", up, {}),
                 direct.by_sluice("sluice, pinned", bench.on_gpu()),
                 race.make(pageable, bytes).by_sluice("sluice, pageable", bench.on_gpu()), on_cpu);
  bench.compare("pinned / link", from_pinned / ceiling, {at_least(race.pinned_goal)});
  bench.compare("pageable / link", from_pageable / ceiling, race.pageable_goals);
  bench.compare("GPU / CPU, pinned", from_pinned / cpu);
  bench.compare("GPU / CPU, pageable", from_pageable / cpu);
}

bench_case case_of(const signal_race& race) {
  return {race.title, needs::nothing, [race](workbench& bench) { run_race(bench, race); }};
}

}  // namespace

std::vector<bench_case> signal_cases() {
  return {
      case_of({"spectrum", spectrum_work, 0.85, {at_least(0.75)}}),
      case_of({"stats", stats_work, 0.90}),
      case_of({"pulses", pulses_work, 0.90}),
      case_of({"fir", fir_work, 0.85}),
      case_of({.title = "running sum", .make = running_sum_work, .pinned_goal = 0.85, .downloads_as_much = true}),
  };
}

}  // namespace bench
