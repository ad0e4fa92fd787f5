#pragma once

#include <atomic>

#include "options.hpp"

namespace soak {

/// Runs a soak until its end or until `signal` is not zero, prints its report, and returns the exit status.
/// After a stall it ends the process itself, since a thread that is stuck cannot be joined.
int supervise(const options& chosen, const std::atomic<int>& signal);

}  // namespace soak
