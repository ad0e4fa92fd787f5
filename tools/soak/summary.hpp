#pragma once

#include "gauges.hpp"
#include "ledger.hpp"

namespace soak {

/// A soak so far.
struct summary {
  const options& chosen;
  const ledger& book;
  const std::vector<gauge>& gauges;
  const std::vector<speeds>& rounds;
  double seconds = 0;
  bool interrupted = false;
};

std::string status_line(const summary& so_far);
/// As text or as JSON, as chosen.
std::string final_report(const summary& ended);

}  // namespace soak
