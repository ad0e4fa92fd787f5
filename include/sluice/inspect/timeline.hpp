#pragma once

#include <cstddef>
#include <string>

#include "sluice/runtime/report.hpp"

/// Shows the timeline of a run with `observe::trace`. A report without one gives an empty picture.
namespace sluice::inspect {

/// The Trace Event JSON that ui.perfetto.dev opens, with a named row for each stream and host thread.
std::string to_perfetto(const report& run);

struct picture {
  std::string title;
  std::size_t chunks = 6;  ///< How many to show, from the middle of the run.
};

/// A self-contained SVG with a row for each part and a colour for each chunk.
std::string to_svg(const report& run, const picture& setup = {});

/// For how long an upload, a kernel and a download of three different chunks were under way at the same instant.
double three_way_seconds(const report& run);

}  // namespace sluice::inspect
