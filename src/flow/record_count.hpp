#pragma once

// The count of a user's stage that gives records, which only the device knows.

#include "sluice/device/call.hpp"

namespace sluice::detail {

void clear_record_count(const call& arguments, bool on_gpu);

/// Gives the records their position from the last word of the state, and moves that word on. A count above the room
/// raises the call's fault, and gives no records.
void settle_record_count(const call& arguments, bool on_gpu);

}  // namespace sluice::detail
