#pragma once

// Result = (A + B) + D, which most groups use as their work.

#include "chain.hpp"
#include "harness/workbench.hpp"
#include "work/values.hpp"

namespace bench {

/// Takes four arrays, one after another, and fills the inputs.
chain_arrays make_chain(arena from, std::size_t items);
/// The same with the workbench's large size.
chain_arrays pinned_chain(workbench& bench);
chain_arrays pageable_chain(workbench& bench);

void verify_chain(const chain_arrays& arrays);
expectation expect_chain(const chain_arrays& arrays);

/// A pipeline keeps the memory of one schedule between runs, so each contender has its own.
contender chain_by_sluice(std::string name, const chain_arrays& arrays, const sluice::schedule& how,
                          const sluice::ready::chain_pipeline& chain = sluice::ready::fused_chain());
contender chain_by_loop(workbench& bench, const chain_arrays& arrays, std::size_t chunk_items, unsigned streams);
/// The loop at its best on large pinned arrays.
contender chain_by_bulk_loop(workbench& bench, const chain_arrays& arrays);
/// The link's ceiling, as the rate of `up`, or of `down` if that is alone.
contender link(workbench& bench, const std::string& name, std::span<const std::byte> up, std::span<std::byte> down);
/// The chain's ceiling, on pinned arrays from `make_chain`.
contender chain_link(workbench& bench, const chain_arrays& arrays);

/// Races `others` against the loop on 2, 4 and 8 streams. The best of those comes last, after the others' figures.
std::vector<figure> race_best_loop(workbench& bench, std::vector<contender> others, const chain_arrays& pinned,
                                   std::size_t chunk_items);

}  // namespace bench
