#pragma once

#include "ledger.hpp"

namespace soak {

/// Sends numbered parts to two ports on 127.0.0.1, shuffled and with some repeated or left out, and checks each
/// stretch that one run makes of them. It returns once the ledger asks, or throws.
void run_packets(const options& chosen, const sluice::device& where, ledger& book, post& mine);

}  // namespace soak
