#pragma once

// What the CPU does with a table of keys.

#include <functional>

#include "sluice/detail/key_code.hpp"

namespace sluice::detail {

/// How many periods can be open at once.
std::uint64_t open_periods(const key_request& asked);

struct assigned_entries {
  std::size_t count;
  bool failed;
};

/// Gives `entries[k]` the entry of item `first + k`, and counts the item there. It stops before an item whose time
/// closes a period, and at a fault, which it raises.
assigned_entries assign_entries(const keyed_chunk& chunk, std::size_t first, std::size_t count, std::uint32_t* entries);
/// Calls `give(bank)` for each period that has keys and that an item of this time closes, or for all, from the earliest
/// on. It then forgets those keys, but leaves their totals to the caller.
void close_periods(const key_table& table, std::optional<std::int64_t> time,
                   const std::function<void(std::uint32_t)>& give);

/// Adds the entries of `later` to `earlier`, and calls `combine(entry of earlier, entry of later)` for each.
void merge_entries(const key_table& earlier, const key_table& later,
                   const std::function<void(std::size_t, std::size_t)>& combine);

}  // namespace sluice::detail
