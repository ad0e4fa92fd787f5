#pragma once

// The two loads that last for the whole soak. Each returns once the ledger asks, or throws.

#include "ledger.hpp"

namespace soak {

/// Runs the four-stage chain over pinned arrays, pass after pass, and checks one pass while the next runs.
void run_chain(const options& chosen, const sluice::device& where, ledger& book, post& mine);

/// Keeps one live run of the chain open, and times a short piece through it now and then.
void run_probe(const options& chosen, const sluice::device& where, ledger& book, post& mine);

}  // namespace soak
