#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "sluice/runtime/report.hpp"

/// Reads reports. Every function here may be called from any thread.
namespace sluice::inspect {

/// Where a run's time went. Copies and stages count only if the run was timed; see `observe::timing`.
struct diagnosis {
  /// The part that set the pace, as an index into the report's parts. Empty if none did, or if that is unknown.
  std::optional<std::size_t> bottleneck;
  std::string verdict;  ///< One sentence: what set the pace, and what to try.
  /// From 0, where the parts ran one after another, to 1, where all the others hid behind the busiest.
  /// Empty if the run was not timed, was mostly idle, or had nothing to hide.
  std::optional<double> overlap;
  /// The run's rate in each direction over the link's. Empty without a link speed.
  std::optional<double> upload_share;
  std::optional<double> download_share;
};

/// `link` is from `measure_link`, and may be left out.
diagnosis diagnose(const report& run, link_speed link = {});

/// The report and its diagnosis, as a table for a terminal. Ends with a newline.
std::string to_text(const report& run, link_speed link = {});
/// The same as one JSON object, whose `version` changes when a field changes its meaning.
std::string to_json(const report& run, link_speed link = {});

}  // namespace sluice::inspect
