#include "stages/key_table.hpp"

#include <algorithm>
#include <bit>

namespace sluice::detail {
namespace {

constexpr std::size_t totals_alignment = 256;

/// A key's entry, which is opened if it is new, or `no_entry` if there is no room for it.
std::uint32_t entry_for(const key_table& table, std::uint32_t bank, key_ref key, std::uint64_t position) {
  std::uint32_t& entry_id = table.slot_of(bank, key);
  if (entry_id == key_table::no_entry && table.head(bank).used != table.capacity()) {
    entry_id = bank * table.capacity() + static_cast<std::uint32_t>(table.head(bank).used++);
    table.open_entry(entry_id, key, position);
  }
  return entry_id;
}

void clear_entries(const key_table& table, std::uint32_t bank) {
  std::uint32_t* const index = table.index(bank);
  // Each entry lies in the unbroken stretch of slots that follows its home.
  for (std::uint64_t& used = table.head(bank).used; used != 0; --used) {
    for (std::uint32_t slot = table.home_slot(table.key(std::size_t{bank} * table.capacity() + used - 1));
         index[slot] != key_table::no_entry; slot = table.next_slot(slot)) {
      index[slot] = key_table::no_entry;
    }
  }
}

/// For items of one period.
assigned_entries assign_in_bank(const keyed_chunk& chunk, std::uint32_t bank, std::size_t first, std::size_t count,
                                std::uint32_t* entries) {
  const key_table table = chunk.table;  // A copy, so that the compiler knows that no store changes it.
  key_ref key = chunk.key(first);
  for (std::size_t at = 0; at < count; ++at, key += table.key_words()) {
    std::uint32_t entry_id = key_table::no_entry;
    if (!table.refuses(key)) entry_id = table.is_direct() ? static_cast<std::uint32_t>(*key) : table.slot_of(bank, key);
    if (entry_id == key_table::no_entry) [[unlikely]] {
      if (!table.refuses(key)) entry_id = entry_for(chunk.table, bank, key, chunk.items.get().position + first + at);
      if (entry_id == key_table::no_entry) return chunk.raise(first + at, key_does_not_fit), assigned_entries{at, true};
    }
    if (!table.is_direct()) ++table.counts()[entry_id];
    entries[at] = entry_id;
  }
  return {count, false};
}

}  // namespace

std::uint64_t open_periods(const key_request& asked) {
  return asked.lateness == 0 ? 1 : static_cast<std::uint64_t>((asked.lateness - 1) / asked.period) + 2;
}

key_table::key_table(const key_request& asked, std::size_t key_words, std::size_t columns)
    : columns_(columns),
      period_(asked.period),
      open_for_(static_cast<std::uint64_t>(asked.period) + static_cast<std::uint64_t>(asked.lateness)),
      capacity_(static_cast<std::uint32_t>(std::max(asked.keys, asked.capacity))),
      banks_(static_cast<std::uint32_t>(open_periods(asked))),
      key_words_(static_cast<std::uint32_t>(key_words)),
      unsigned_times_(asked.unsigned_times),
      dense_(asked.keys != 0) {
  if (dense_ && period_ == 0) return;
  index_size_ = std::bit_ceil(2 * capacity_);
  const std::size_t bank_bytes =
      sizeof(header) + (key_words + 2) * sizeof(std::uint64_t) * capacity_ + sizeof(std::uint32_t) * index_size_;
  totals_offset_ = divide_up(banks_ * bank_bytes, totals_alignment) * totals_alignment;
}

std::int64_t key_table::earliest_open(std::int64_t latest) const {
  const std::int64_t earliest = lowest<std::int64_t> / period_ * period_;
  const auto lateness = static_cast<std::int64_t>(open_for_ - static_cast<std::uint64_t>(period_));
  return latest < earliest + lateness ? earliest : start_of_period(latest - lateness);
}

assigned_entries assign_entries(const keyed_chunk& chunk, std::size_t first, std::size_t count,
                                std::uint32_t* entries) {
  const key_table table = chunk.table;
  if (!table.has_periods()) return assign_in_bank(chunk, 0, first, count, entries);

  const std::int64_t* const times = chunk.times + first;
  const std::int64_t earliest = table.earliest_open(table.head().latest);
  std::size_t done = 0;
  while (done < count) {
    const auto fail = [&](key_fault code) { return chunk.raise(first + done, code), assigned_entries{done, true}; };
    if (!table.has_start(times[done])) return fail(start_does_not_fit);
    const std::int64_t start = table.start_of_period(times[done]);
    if (start < earliest) return fail(period_has_closed);
    std::int64_t latest = table.head().latest;
    std::size_t end = done;
    for (; end < count && table.in_period(times[end], start) && !table.has_closed(earliest, times[end]); ++end) {
      latest = std::max(latest, times[end]);
    }
    if (end == done) break;
    table.head().latest = latest;
    table.head(table.bank_of(start)).period_start = start;
    const assigned_entries got = assign_in_bank(chunk, table.bank_of(start), first + done, end - done, entries + done);
    done += got.count;
    if (got.failed) return {done, true};
  }
  return {done, false};
}

void close_periods(const key_table& table, std::optional<std::int64_t> time,
                   const std::function<void(std::uint32_t)>& give) {
  const std::int64_t earliest = table.earliest_open(table.head().latest);
  for (std::uint32_t later = 0; later < table.banks(); ++later) {
    const std::uint32_t bank = (table.bank_of(earliest) + later) % table.banks();
    if (table.head(bank).used == 0) continue;
    if (time && !table.has_closed(table.head(bank).period_start, *time)) break;
    give(bank);
    clear_entries(table, bank);
  }
  if (time) table.head().latest = *time;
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
    const std::uint32_t entry_id = entry_for(earlier, 0, later.key(from), later.first_positions()[from]);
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
