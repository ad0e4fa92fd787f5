#pragma once

#include <vector>

#include "sluice/runtime/report.hpp"

namespace sluice::inspect::detail {

struct bar : interval {
  double queued_seconds = 0;  ///< What was cut from its start.
};

/// The timeline in order of start. A copy's interval includes its wait for the link, so each starts here no earlier
/// than the end of the previous one in the same direction.
std::vector<bar> bars_of(const report& run);

}  // namespace sluice::inspect::detail
