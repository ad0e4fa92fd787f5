#pragma once

// The races of the group `jobs`. A Work is made from an arena and the size of its input. It has
//
//   input            a span, which it takes from the arena, as it does its outputs of fixed rate
//   solve()          runs the example's plain loop, and keeps the results in `plain`
//   run(schedule)    runs the example's pipeline
//   expected()       checks such a run against `plain`
//   result_bytes()   what comes down the link

#include <ctime>

#include "groups/groups.hpp"
#include "work/chain_work.hpp"

namespace bench {

template <class Work>
contender by_sluice(std::string name, Work& work, const sluice::schedule& how) {
  return rate(std::move(name), work.input.size_bytes(), [&work, how] { work.run(how); }, work.expected());
}

template <class Work>
void against_the_link(workbench& bench, double pinned_goal, double vector_goal) {
  arena pinned_memory = bench.pinned();
  const std::span<std::byte> spare = pinned_memory.take<std::byte>(bench.array_bytes());
  Work pinned(pinned_memory, bench.array_bytes());
  Work pageable(bench.pageable(), bench.array_bytes());
  pinned.solve();
  pageable.plain = pinned.plain;
  const auto [ceiling, from_pinned, from_vector] = bench.race(
      bench.rounds(5),
      link(bench, "link, the job's traffic", std::as_bytes(pinned.input), spare.first(pinned.result_bytes())),
      by_sluice("sluice, pinned", pinned, bench.on_gpu()), by_sluice("sluice, pageable", pageable, bench.on_gpu()));
  bench.compare("pinned / link", from_pinned / ceiling, {at_least(pinned_goal)});
  bench.compare("pageable / link", from_vector / ceiling, {at_least(vector_goal)});
}

inline contender in_cpu_time(std::string name, const action& run, const expectation& expected = {}) {
  return {std::move(name), "CPU ms", [=] {
            expected.prepare();
            const std::clock_t start = std::clock();
            run();
            const std::clock_t ticks = std::max<std::clock_t>(std::clock() - start, 1);
            expected.verify();
            return std::vector{1e3 * static_cast<double>(ticks) / CLOCKS_PER_SEC};
          }};
}

template <class Work>
void on_one_core(workbench& bench, std::size_t bytes) {
  Work work(bench.pageable(), bench.scaled(bytes));
  const sluice::schedule how{.device = sluice::device::cpu(), .threads = 1};
  const auto [plain, ours] = bench.race(bench.rounds(5), in_cpu_time("the plain loop", [&] { work.solve(); }),
                                        in_cpu_time("sluice, CPU device", [&] { work.run(how); }, work.expected()));
  bench.compare("sluice / the plain loop", ours / plain, {at_most(1.5)});
}

}  // namespace bench
