#pragma once

// Signal pipelines, on inputs that are made so that all of a large result is quick to check.

#include "harness/workbench.hpp"
#include "sluice/runtime/any_pipeline.hpp"

namespace bench {

/// A pipeline, its arrays, and the check of its result.
struct workload {
  std::function<sluice::any_pipeline()> define;
  std::vector<sluice::any_input> inputs;
  sluice::any_output output;
  expectation expected;

  /// With a pipeline of its own, which keeps the memory for that schedule.
  [[nodiscard]] contender by_sluice(std::string name, const sluice::schedule& how) const;
};

/// Takes an input of that size, and an output of at most that size, from the arena.
using workload_maker = workload (*)(arena& from, std::size_t input_bytes);

/// cu8, 4096 bins, Hann.
workload spectrum_work(arena& from, std::size_t input_bytes);
/// f32.
workload stats_work(arena& from, std::size_t input_bytes);
/// cu8, with one sample in a thousand above the threshold, each a pulse of its own.
workload pulses_work(arena& from, std::size_t input_bytes);
/// cf32, 128 real taps, every 8th.
workload fir_work(arena& from, std::size_t input_bytes);
/// f32.
workload running_sum_work(arena& from, std::size_t input_bytes);

}  // namespace bench
