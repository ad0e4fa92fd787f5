#pragma once

// What the CPU does with a table of keys.

#include <functional>

#include "sluice/kernels/key_table.hpp"

namespace sluice::detail {

struct assigned_entries {
  std::size_t count;
  bool failed;
};

/// Gives `entries[k]` the entry of item `first + k`, and counts the item there. It stops before an item of a later
/// period, and at a fault, which it raises.
assigned_entries assign_entries(const keyed_chunk& chunk, std::size_t first, std::size_t count, std::uint32_t* entries);
/// Forgets the keys, but leaves the totals to the caller.
void clear_entries(const key_table& table);

/// Adds the entries of `later` to `earlier`, and calls `combine(entry of earlier, entry of later)` for each.
void merge_entries(const key_table& earlier, const key_table& later,
                   const std::function<void(std::size_t, std::size_t)>& combine);

}  // namespace sluice::detail
