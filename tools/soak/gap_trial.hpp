#pragma once

#include "ledger.hpp"
#include "recipe.hpp"

namespace soak {

/// Pushes about so many items through a live run, skips some, and restarts it now and then. Throws `wrong_result`
/// unless it delivers the right positions, the right values where they are not absent, and the summary of those.
void perform_with_gaps(const recipe& chosen, const subject& built, std::size_t items, sluice::schedule how, dice& roll,
                       ledger& book);

}  // namespace soak
