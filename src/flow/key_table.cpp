#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "sluice/detail/key_table.hpp"
#include "sluice/error.hpp"

namespace sluice::detail {
namespace {

constexpr std::size_t most_entries = std::size_t{1} << 28U;
constexpr std::size_t most_totals = (std::size_t{1} << 31U) - 1;
constexpr std::size_t totals_alignment = 256;

std::size_t entries_of(const key_request& asked) { return std::max(asked.keys, asked.capacity); }

void require_one_for_each_item(const key_request& asked, const char* what, const dims& given, const dims& of_values) {
  if (given.count() == 1) return;
  throw usage_error(
      fmt::format("stage '{0}' takes one {1} for each item, but its {1}s have the dimensions {2} and its values {3}",
                  asked.name, what, to_string(given), to_string(of_values)));
}

void check_request(const key_request& asked, const dims& of_keys, const dims& of_values) {
  const std::size_t entries = entries_of(asked);
  if (std::min(asked.keys, asked.capacity) != 0 || entries == 0 || entries > most_entries) {
    throw usage_error(
        fmt::format("stage '{}' needs either `keys` or `capacity`, from 1 to 2^28, but they are {} and {}", asked.name,
                    asked.keys, asked.capacity));
  }
  require_one_for_each_item(asked, "key", of_keys, of_values);
  if (entries * of_values.count() > most_totals) {
    throw usage_error(
        fmt::format("stage '{}' would keep totals of the dimensions {} for {} keys; the most is 2^31 - 1 "
                    "totals",
                    asked.name, to_string(of_values), entries));
  }
}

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

key_table::key_table(const key_request& asked, const dims& of_keys, const dims& of_values)
    : columns_(of_values.count()),
      period_(asked.period),
      unsigned_times_(asked.unsigned_times),
      capacity_(static_cast<std::uint32_t>(entries_of(asked))),
      dense_(asked.keys != 0) {
  check_request(asked, of_keys, of_values);
  if (dense_ && period_ == 0) return;
  index_size_ = std::bit_ceil(2 * capacity_);
  const std::size_t bytes =
      sizeof(header) + 3 * sizeof(std::uint64_t) * capacity_ + sizeof(std::uint32_t) * index_size_;
  totals_offset_ = (bytes + totals_alignment - 1) / totals_alignment * totals_alignment;
}

std::vector<std::byte> key_table::empty_state(std::size_t total_bytes) const {
  std::vector<std::byte> state(totals_offset_ + capacity_ * columns_ * total_bytes);
  if (is_direct()) return state;
  const key_table placed = at(state.data());
  placed.head() = {};
  std::fill_n(placed.index(), index_size_, no_entry);
  return state;
}

void check_periods(const key_request& asked, const dims& of_times, const dims& of_values) {
  if (asked.period <= 0) {
    throw usage_error(fmt::format("stage '{}' needs periods of at least 1, not {}", asked.name, asked.period));
  }
  require_one_for_each_item(asked, "time", of_times, of_values);
}

stage keyed_stage(const key_request& asked) {
  const std::string no_room = asked.keys != 0 ? fmt::format("its key is not from 0 to {}", asked.keys - 1)
                                              : fmt::format("it has more keys{} than its capacity of {}",
                                                            asked.period != 0 ? " in one period" : "", asked.capacity);
  return {.name = asked.name,
          .phases = 2,
          .state_phase = 1,
          .launches = {.takes_records = true},
          .faults = {"its time is earlier than that of the item before", no_room,
                     "the start of its period does not fit a signed 64-bit integer"},
          .settings = digest().add({asked.keys, asked.capacity, static_cast<std::uint64_t>(asked.period)})};
}

dims summary_dims(const key_request& asked, const dims& of_values) {
  if (of_values.rank() == dims::most) {
    throw usage_error(fmt::format("stage '{}' cannot add a dimension of {} keys to {}; the most is {} dimensions",
                                  asked.name, entries_of(asked), to_string(of_values), dims::most));
  }
  std::vector sizes{entries_of(asked)};
  sizes.insert(sizes.end(), of_values.begin(), of_values.end());
  return dims(sizes);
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
