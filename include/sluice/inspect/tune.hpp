#pragma once

#include <chrono>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "sluice/runtime/any_pipeline.hpp"

namespace sluice::inspect {

struct tuning_goal {
  /// What this sets stays as it is, and what it leaves open is searched. With the automatic device, the CPU and the
  /// GPU are both tried. Its `stop` cancels the search.
  schedule fixed;
  /// No run starts after this long, except to measure each device once.
  std::chrono::nanoseconds budget = std::chrono::seconds(3);
  /// The most time from a chunk's first item to its result, at the 99th percentile and under full load.
  std::optional<std::chrono::nanoseconds> latency;
  std::vector<device> devices;  ///< If given, these are compared, whatever device `fixed` names.
};

/// One schedule that was measured.
struct trial {
  schedule how;
  unsigned runs = 0;  ///< Without the warm-ups.
  double items_per_second = 0;
  double latency_seconds = 0;  ///< The 99th percentile. Measured only under a latency bound.
};

struct tuning {
  /// The fastest that keeps the latency bound, or else the one that comes nearest to it.
  schedule best;
  bool meets_latency = true;
  std::string flags;          ///< `best` for the command line.
  std::string verdict;        ///< One sentence: what was gained, and how the CPU and the GPU compare.
  std::vector<trial> trials;  ///< The best first.
};

/// Runs the pipeline over a sample many times, to find its best schedule. The arguments are those of `run`, and should
/// lie in the same kind of memory as the real ones. Sources need random access; sinks are written again by each run.
/// Throws what `run` throws, and `usage_error` for a sample that is empty or can be read only once.
tuning tune(const any_pipeline& what, std::span<const any_input> inputs, std::span<const any_output> outputs,
            const tuning_goal& goal = {});

/// Such as `--device cuda:0 --chunk 2M --streams 4 --mode streams --threads 8`. What is automatic is left out.
std::string to_flags(const schedule& how);

/// The trials as a table, and the verdict. Ends with a newline.
std::string to_text(const tuning& found);

}  // namespace sluice::inspect
