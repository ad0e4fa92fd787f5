// What watching a run costs, and how near the default and the tuned schedule come to the best.
#include "groups/groups.hpp"
#include "sluice/inspect/tune.hpp"
#include "work/chain_work.hpp"
#include "work/signal_work.hpp"

namespace bench {
namespace {

void cost_of_watching(workbench& bench) {
  const chain_arrays arrays = pinned_chain(bench);
  const auto watched = [&](const char* name, sluice::observe level) {
    sluice::schedule how = bench.on_gpu();
    how.observe = level;
    return chain_by_sluice(name, arrays, how, sluice::ready::four_stage_chain());
  };
  const auto [loop, counters, timing, trace] =
      bench.race(bench.rounds(), chain_by_bulk_loop(bench, arrays), watched("counters", sluice::observe::counters),
                 watched("timing", sluice::observe::timing), watched("trace", sluice::observe::trace));
  bench.compare("time with counters / the loop's, which has none", loop / counters, {at_most(1.01)});
  bench.compare("time with timing / with counters", counters / timing);
  bench.compare("time with a trace / with counters", counters / trace, {at_most(1.05)});
}

workload chain_work(arena& from, std::size_t input_bytes) {
  const chain_arrays arrays = make_chain(from, input_bytes / 2 / sizeof(float));
  return {sluice::ready::fused_chain, {arrays.a, arrays.b, arrays.d}, arrays.result, expect_chain(arrays)};
}

std::vector<sluice::schedule> schedules_to_sweep(const workbench& bench, std::size_t item_bytes) {
  using enum sluice::mode;
  std::vector<sluice::schedule> all;
  sluice::schedule how = bench.on_gpu();
  for (std::size_t chunk_bytes = MiB; chunk_bytes <= 32 * MiB; chunk_bytes *= 2) {
    how.chunk = bench.scaled(chunk_bytes) / item_bytes;
    for (const auto& [mode, count] : {std::pair{streams, 2}, {streams, 4}, {streams, 8}, {graph, 4}, {mapped, 4}}) {
      how.mode = mode;
      how.streams = count;
      all.push_back(how);
    }
  }
  return all;
}

sluice::schedule best_of_sweep(workbench& bench, const workload& work) {
  sluice::schedule best = bench.on_gpu();
  double best_rate = 0;
  for (const sluice::schedule& how : schedules_to_sweep(bench, work.define().inputs().front().item_bytes())) {
    const figure tried = interleave({work.by_sluice(sluice::inspect::to_flags(how), how)}, bench.rounds(2)).front();
    if (!tried.failure.empty()) bench.add(tried);
    if (tried.median() > best_rate) {
      best = how;
      best_rate = tried.median();
    }
  }
  return best;
}

/// The sweep's winner is measured again, since it won partly by luck.
void race_schedules(workbench& bench, workload_maker make) {
  arena pinned = bench.pinned();
  const workload work = make(pinned, bench.array_bytes());
  const sluice::schedule swept = best_of_sweep(bench, work);
  const sluice::inspect::tuning_goal wanted{.fixed = bench.on_gpu(),
                                            .budget = std::chrono::milliseconds(bench.scaled(3000))};
  const sluice::inspect::tuning found = sluice::inspect::tune(work.define(), work.inputs, {&work.output, 1}, wanted);
  bench.note("swept: " + sluice::inspect::to_flags(swept));
  bench.note("tuned: " + found.flags);
  const auto [best, tuned, standard] =
      bench.race(bench.rounds(21), work.by_sluice("best of the sweep", swept), work.by_sluice("tuned", found.best),
                 work.by_sluice("default", bench.on_gpu()));
  bench.compare("tuned / best", tuned / best, {at_least(0.97)});
  bench.compare("default / best", standard / best, {at_least(0.90)});
}

}  // namespace

std::vector<bench_case> observe_cases() {
  return {
      {"watching the four-stage chain", needs::gpu, cost_of_watching},
      {"schedules for the chain, pinned", needs::gpu, [](workbench& bench) { race_schedules(bench, chain_work); }},
      {"schedules for spectrum, pinned", needs::gpu, [](workbench& bench) { race_schedules(bench, spectrum_work); }},
      {"schedules for fir, pinned", needs::gpu, [](workbench& bench) { race_schedules(bench, fir_work); }},
  };
}

}  // namespace bench
