// Pipelines under many schedules, for choosing the defaults.
#include "groups/groups.hpp"
#include "work/chain_work.hpp"
#include "work/signal_work.hpp"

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

/// One line for each chunk size, beside the link.
void sweep_signal(workbench& bench, const workload& work, const contender& ceiling, const std::string& knob_name,
                  knob turned, std::initializer_list<unsigned> settings, std::initializer_list<std::size_t> chunk_mib) {
  for (const std::size_t mib : chunk_mib) {
    sluice::schedule how = bench.on_gpu();
    how.chunk = bench.scaled(mib * MiB) / work.define().inputs().front().item_bytes();
    std::vector contenders{ceiling};
    for (const unsigned setting : settings) {
      how.*turned = setting;
      contenders.push_back(work.by_sluice(std::to_string(setting), how));
    }
    bench.add_line(std::to_string(mib) + " MiB, " + knob_name, interleave(contenders, bench.rounds(5)));
  }
}

void pinned_signal(workbench& bench, workload_maker make, bool downloads_as_much) {
  arena pinned = bench.pinned();
  const workload work = make(pinned, bench.array_bytes());
  const std::span up(work.inputs.front().data, bench.array_bytes());
  const contender ceiling = link(bench, "link", up, pinned.take<std::byte>(downloads_as_much ? up.size() : 0));
  sweep_signal(bench, work, ceiling, "streams", &sluice::schedule::streams, {2, 3, 4, 8}, {4, 8, 16, 32});
}

void pageable_spectrum(workbench& bench) {
  arena pageable = bench.pageable();
  const contender ceiling = link(bench, "link", bench.pinned().take<std::byte>(bench.array_bytes()), {});
  sweep_signal(bench, spectrum_work(pageable, bench.array_bytes()), ceiling, "threads", &sluice::schedule::threads,
               {8, 12, 14, 16}, {1, 2, 4});
}

}  // namespace

std::vector<bench_case> signal_sweep_cases() {
  return {
      {"fir, pinned", needs::gpu, [](workbench& bench) { pinned_signal(bench, fir_work, false); }},
      {"running sum, pinned", needs::gpu, [](workbench& bench) { pinned_signal(bench, running_sum_work, true); }},
      {"spectrum, pageable", needs::gpu, pageable_spectrum},
  };
}

std::vector<bench_case> sweep_cases() {
  return {
      {"pageable arrays, by schedule", needs::gpu, pageable},
      {"pinned arrays in large chunks", needs::gpu, pinned_large},
      {"pinned arrays in small chunks", needs::gpu, pinned_small},
  };
}

}  // namespace bench
