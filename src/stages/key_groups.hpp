#pragma once

// The kernels that bring a chunk's items of one key together. They need no types, and read the number of items on the
// device.

#include "sluice/device/call.hpp"
#include "sluice/kernels/key_groups.hpp"

namespace sluice::detail {

/// A multiple of 256. Throws `usage_error` for more items than 32-bit indices allow.
std::size_t key_groups_bytes(std::size_t items);
key_groups key_groups_in(void* scratch, const keyed_chunk& chunk);

/// Also checks the keys and the times. It does not touch the state.
void sort_groups(const key_groups& groups, cuda_stream stream);
/// Looks the groups up in a table that is not direct, and sets all of `numbering` but `closed`.
void look_up_groups(const key_groups& groups, cuda_stream stream);
/// Numbers the new groups and enters those that stay open. If a period closes, the index must have been cleared.
void number_groups(const key_groups& groups, cuda_stream stream);

}  // namespace sluice::detail
