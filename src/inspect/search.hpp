#pragma once

#include <functional>

#include "sluice/inspect/tune.hpp"

namespace sluice::inspect::detail {

/// What a search needs of the world.
struct test_bench {
  std::function<explanation(const schedule&)> explain;
  std::function<report(const schedule&)> run;
  std::function<double()> seconds;  ///< Since the search began.
};

struct search_result {
  std::vector<trial> trials;    ///< The best first.
  std::vector<trial> defaults;  ///< For each device that could run the sample, the trial that left everything open.
};

/// Climbs from each device's default schedule, one setting at a time, and then has the leaders run again in turns,
/// so that neither a lucky run nor a disturbed moment decides.
search_result search(const test_bench& bench, const std::vector<device>& devices, const tuning_goal& goal);

bool keeps_bound(const trial& measured, const tuning_goal& goal);

}  // namespace sluice::inspect::detail
