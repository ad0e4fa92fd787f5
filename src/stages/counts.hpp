#pragma once

// Counts of records, which only the device knows.

#include "sluice/device/call.hpp"

namespace sluice::detail {

/// For the CPU's phase 1 of a stage whose state is its number of records so far, and that has left the chunk's in
/// scratch memory.
void count_records(const call& arguments);
/// The same on a GPU, from the count of each of a search's warps. Those become their places, with the total after the
/// last. A total above the room raises the call's fault, and gives no records.
void place_records(const call& arguments, std::uint64_t* counts, unsigned warps);

/// For a summary: raises the call's fault if it concludes a stream that had no items. `seen`, if set, is a word of the
/// state that remembers them, since a range of a split run does not know how many records the others had.
void require_items(const call& arguments, std::uint64_t* seen, bool on_gpu);

// For a user's stage that gives records.

void clear_record_count(const call& arguments, bool on_gpu);

/// Gives the records their position from the last word of the state, and moves that word on. A count above the room
/// raises the call's fault, and gives no records.
void settle_record_count(const call& arguments, bool on_gpu);

}  // namespace sluice::detail
