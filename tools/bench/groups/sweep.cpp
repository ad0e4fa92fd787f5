// The chain under many schedules, for choosing the defaults.
#include "groups/groups.hpp"
#include "work/chain_work.hpp"

namespace bench {
namespace {

using sluice::mode;
using knob = std::optional<unsigned> sluice::schedule::*;

/// One line: a mode and a chunk size, with each of the `settings` of one more field.
void sweep_line(workbench& bench, const chain_arrays& arrays, mode how_issued, std::size_t chunk_items,
                const std::string& knob_name, knob turned, std::initializer_list<unsigned> settings) {
  sluice::schedule how = bench.on_gpu();
  how.mode = how_issued;
  how.chunk = chunk_items;
  std::vector<contender> contenders;
  for (const unsigned setting : settings) {
    how.*turned = setting;
    contenders.push_back(chain_by_sluice(std::to_string(setting), arrays, how));
  }
  const std::string chunk = std::to_string(chunk_items * sizeof(float) / KiB) + " KiB";
  bench.add_line(std::string(to_string(how_issued)) + ", " + chunk + " an array, " + knob_name,
                 interleave(contenders, bench.rounds(3)));
}

void race_default(workbench& bench, const chain_arrays& pinned, const chain_arrays& arrays) {
  bench.race(bench.rounds(3), chain_link(bench, pinned), chain_by_sluice("default schedule", arrays, bench.on_gpu()));
}

void pageable(workbench& bench) {
  const chain_arrays arrays = pageable_chain(bench);
  race_default(bench, pinned_chain(bench), arrays);
  for (const mode how : {mode::streams, mode::mapped}) {
    for (const std::size_t chunk_items : {128 * KiB, 256 * KiB, 512 * KiB}) {
      sweep_line(bench, arrays, how, chunk_items, "threads", &sluice::schedule::threads, {8, 12, 14, 16});
    }
  }
}

void pinned_large(workbench& bench) {
  const chain_arrays arrays = pinned_chain(bench);
  race_default(bench, arrays, arrays);
  for (const std::size_t chunk_items : {1 * MiB, 2 * MiB, 4 * MiB}) {
    sweep_line(bench, arrays, mode::streams, chunk_items, "streams", &sluice::schedule::streams, {2, 4, 8});
  }
}

void pinned_small(workbench& bench) {
  const chain_arrays all = pinned_chain(bench);
  for (std::size_t chunk_items = KiB; chunk_items <= 256 * KiB; chunk_items *= 4) {
    const chain_arrays arrays = all.part(0, std::min(all.items() / 4, bench.scaled(1024) * chunk_items));
    for (const mode how : {mode::streams, mode::graph, mode::mapped}) {
      sweep_line(bench, arrays, how, chunk_items, "streams", &sluice::schedule::streams, {2, 4, 8});
    }
    sweep_line(bench, arrays, mode::mapped, chunk_items, "threads", &sluice::schedule::threads, {1, 2, 3, 4, 8});
  }
}

}  // namespace

std::vector<bench_case> sweep_cases() {
  return {
      {"pageable arrays, by schedule", needs::gpu, pageable},
      {"pinned arrays in large chunks", needs::gpu, pinned_large},
      {"pinned arrays in small chunks", needs::gpu, pinned_small},
  };
}

}  // namespace bench
