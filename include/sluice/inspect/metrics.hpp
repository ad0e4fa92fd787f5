#pragma once

#include <map>
#include <string>

#include "sluice/runtime/report.hpp"

namespace sluice::inspect {

/// A report's counters in Prometheus's text format, with `labels` on every sample. Label values may hold any text.
/// Throws `usage_error` for a label name that Prometheus does not allow, or that one of the metrics has already.
std::string to_prometheus(const report& run, const std::map<std::string, std::string>& labels = {});

}  // namespace sluice::inspect
