#include "stages/key_table.hpp"

#include <algorithm>
#include <bit>
#include <span>
#include <utility>

namespace sluice::detail {
namespace {

constexpr std::size_t totals_alignment = 256;

/// A key's entry, which is opened if it is new, or `no_entry` if there is no room for it.
std::uint32_t entry_for(const key_table& table, std::uint64_t key, std::uint64_t position) {
  std::uint32_t& entry_id = table.index()[table.slot_of(key)];
  if (entry_id == key_table::no_entry && table.head().used != table.capacity()) {
    entry_id = static_cast<std::uint32_t>(table.head().used++);
    table.open_entry(entry_id, key, position);
  }
  return entry_id;
}

}  // namespace

key_table::key_table(std::size_t capacity, bool dense, std::int64_t period, bool unsigned_times, std::size_t columns)
    : columns_(columns),
      period_(period),
      unsigned_times_(unsigned_times),
      capacity_(static_cast<std::uint32_t>(capacity)),
      dense_(dense) {
  if (dense_ && period_ == 0) return;
  index_size_ = std::bit_ceil(2 * capacity_);
  const std::size_t bytes =
      sizeof(header) + 3 * sizeof(std::uint64_t) * capacity_ + sizeof(std::uint32_t) * index_size_;
  totals_offset_ = (bytes + totals_alignment - 1) / totals_alignment * totals_alignment;
}

assigned_entries assign_entries(const keyed_chunk& chunk, std::size_t first, std::size_t count,
                                std::uint32_t* entries) {
  const key_table table = chunk.table;  // A copy, so that the compiler knows that no store changes it.
  const std::uint64_t* const keys = chunk.keys + first;
  const auto fail = [&](std::size_t at, key_fault code) {
    chunk.raise(first + at, code);
    return assigned_entries{at, true};
  };
  if (table.is_direct()) {
    for (std::size_t at = 0; at < count; ++at) {
      if (keys[at] >= table.capacity()) return fail(at, key_does_not_fit);
      entries[at] = static_cast<std::uint32_t>(keys[at]);
    }
    return {count, false};
  }

  std::size_t end = count;
  bool falls = false;
  if (table.has_periods()) {
    const std::int64_t* const times = chunk.times + first;
    key_table::header& head = table.head();
    if (!table.has_start(times[0])) return fail(0, start_does_not_fit);
    if (head.used == 0) head.period_start = table.start_of_period(times[0]);
    std::int64_t last = head.last_time;
    const std::int64_t start = head.period_start;
    for (end = 0; end < count && times[end] >= last && table.in_period(times[end], start); ++end) last = times[end];
    falls = end < count && times[end] < last;
    head.last_time = last;
  }
  const std::uint64_t position = chunk.items.get().position + first;
  for (std::size_t at = 0; at < end; ++at) {
    const std::uint64_t key = keys[at];
    if (table.refuses(key)) return fail(at, key_does_not_fit);
    std::uint32_t entry_id = table.index()[table.slot_of(key)];
    if (entry_id == key_table::no_entry) [[unlikely]] {
      entry_id = entry_for(chunk.table, key, position + at);
      if (entry_id == key_table::no_entry) return fail(at, key_does_not_fit);
    }
    ++table.counts()[entry_id];
    entries[at] = entry_id;
  }
  return falls ? fail(end, table.has_start(chunk.times[first + end]) ? time_falls : start_does_not_fit)
               : assigned_entries{end, false};
}

void clear_entries(const key_table& table) {
  // Each entry lies in the unbroken stretch of slots that follows its home.
  for (const std::uint64_t key : std::span(table.keys(), std::exchange(table.head().used, 0))) {
    for (std::uint32_t slot = table.home_slot(key); table.index()[slot] != key_table::no_entry;
         slot = table.next_slot(slot)) {
      table.index()[slot] = key_table::no_entry;
    }
  }
}

void merge_entries(const key_table& earlier, const key_table& later,
                   const std::function<void(std::size_t, std::size_t)>& combine) {
  if (earlier.is_direct()) {
    for (std::size_t entry_id = 0; entry_id < earlier.capacity(); ++entry_id) combine(entry_id, entry_id);
    return;
  }
  // The bytes of a partial result come from outside.
  const std::uint64_t used = std::min<std::uint64_t>(later.head().used, later.capacity());
  std::uint64_t& overflow = earlier.head().overflow;
  for (std::size_t from = 0; from < used; ++from) {
    const std::uint32_t entry_id = entry_for(earlier, later.keys()[from], later.first_positions()[from]);
    if (entry_id == key_table::no_entry) {
      overflow = std::min(overflow, later.first_positions()[from]);
      continue;
    }
    earlier.counts()[entry_id] += later.counts()[from];
    combine(entry_id, from);
  }
  overflow = std::min(overflow, later.head().overflow);
}

}  // namespace sluice::detail
