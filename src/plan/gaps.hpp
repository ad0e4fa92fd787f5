#pragma once

// Which items of each signal are absent. That follows from the inputs' gaps alone, so the host works it out, as
// stretches, and a chunk that no gap touches has nothing to work out.

#include <memory>
#include <span>
#include <vector>

#include "plan/graph.hpp"
#include "support/stretches.hpp"

namespace sluice::detail {

struct signal_gaps {
  stretches absent;
  stretches lost;  ///< Those among them whose own position was lost, and not just an item within their reach.
};

/// The gaps of consecutive items of the input.
struct chunk_gaps {
  std::vector<signal_gaps> edges;   ///< With their history.
  std::vector<signal_gaps> stages;  ///< Of all the signals that each reads, as its calls get them.
};

/// `before` is for the items that end where `items` start, and `inputs` has the gaps of each, or is empty. Null stands
/// for no gaps.
std::shared_ptr<const chunk_gaps> follow_gaps(const graph& source, const chunk_gaps* before,
                                              std::span<const stretches> inputs, extent items, bool ends_stream);

}  // namespace sluice::detail
