#pragma once

// The parts of the keyed stages that need no types: their state, and how items find their totals in it.
//
// Dense keys without periods index the totals directly. All others are given entries in the order in which they first
// appear, which no schedule can change, and an open-addressed index finds a key's entry. Each period that can be open
// at one time has a bank of entries. When it closes, its entries become records and a later period takes the bank.

#include "sluice/kernels/chunk.hpp"
#include "sluice/kernels/reducers.hpp"

namespace sluice::detail {

/// The codes of a keyed stage's faults. At one position the first wins.
enum key_fault : unsigned { period_has_closed, key_does_not_fit, start_does_not_fit };

/// What a keyed stage gives: a result for each item, one for each dense key, or records that hold their keys.
enum class keyed_result : std::uint8_t { running, by_key, records };

/// Whether no order of its values changes a bit of its total, which has 64 bits at most.
template <class Reducer>
inline constexpr bool ignores_order = false;
template <class T, class Result>
inline constexpr bool ignores_order<sum<T, Result>> = std::is_integral_v<T>;
template <class T>
inline constexpr bool ignores_order<minimum<T>> = std::is_integral_v<T> && sizeof(T) <= 8;
template <class T>
inline constexpr bool ignores_order<maximum<T>> = ignores_order<minimum<T>>;

SLUICE_FN inline std::uint64_t mixed_bits(std::uint64_t bits) {
  bits = (bits ^ bits >> 32U) * 0x9E37'79B9'7F4A'7C15U;
  bits = (bits ^ bits >> 29U) * 0xBF58'476D'1CE4'E5B9U;
  return bits ^ bits >> 32U;
}

/// A key is passed as the address of its 64-bit words.
using key_ref = const std::uint64_t*;

struct key_request;

/// A view of a keyed stage's state: each bank's header, each entry's key, count and first position, each bank's index,
/// and the totals.
class key_table {
 public:
  static constexpr std::uint32_t no_entry = ~0U;
  static constexpr std::uint64_t no_overflow = ~std::uint64_t{0};

  /// Only the first bank's `records`, `latest` and `overflow` are used.
  struct header {
    std::uint64_t used = 0;
    std::uint64_t records = 0;  ///< That earlier chunks gave.
    std::int64_t period_start = 0;
    std::int64_t latest = lowest<std::int64_t>;  ///< Of all times so far.
    std::uint64_t overflow = no_overflow;        ///< The position of a key for which a merge found no room.
  };

  /// For a request that has been checked.
  key_table(const key_request& asked, std::size_t key_words, std::size_t columns);

  /// The same table over the state at `address`.
  [[nodiscard]] key_table at(void* address) const {
    key_table placed = *this;
    placed.state_ = static_cast<std::byte*>(address);
    return placed;
  }
  /// Where the totals start in the state.
  [[nodiscard]] std::size_t totals_offset() const { return totals_offset_; }

  /// Of one bank.
  [[nodiscard]] SLUICE_FN std::uint32_t capacity() const { return capacity_; }
  [[nodiscard]] SLUICE_FN std::uint32_t banks() const { return banks_; }
  [[nodiscard]] SLUICE_FN std::size_t entries() const { return std::size_t{banks_} * capacity_; }
  [[nodiscard]] SLUICE_FN std::uint32_t key_words() const { return key_words_; }
  [[nodiscard]] SLUICE_FN std::size_t columns() const { return columns_; }
  [[nodiscard]] SLUICE_FN bool is_direct() const { return index_size_ == 0; }
  [[nodiscard]] SLUICE_FN bool has_periods() const { return period_ != 0; }
  [[nodiscard]] SLUICE_FN bool refuses(key_ref key) const { return dense_ && *key >= capacity_; }

  /// Periods start at multiples of their length.
  [[nodiscard]] SLUICE_FN std::int64_t start_of_period(std::int64_t time) const {
    return static_cast<std::int64_t>(static_cast<std::uint64_t>(time) - modulo(time, period_));
  }
  /// Whether the start of this time's period is an `int64_t`.
  [[nodiscard]] SLUICE_FN bool has_start(std::int64_t time) const {
    return time >= 0 || (!unsigned_times_ && start_of_period(time) <= time);
  }
  [[nodiscard]] SLUICE_FN bool in_period(std::int64_t time, std::int64_t start) const {
    return time >= start && distance(start, time) < static_cast<std::uint64_t>(period_);
  }
  /// Whether a period has closed once an item of the time `latest` has come.
  [[nodiscard]] SLUICE_FN bool has_closed(std::int64_t start, std::int64_t latest) const {
    return latest >= start && distance(start, latest) >= open_for_;
  }
  [[nodiscard]] SLUICE_FN std::uint32_t bank_of(std::int64_t start) const {
    return banks_ == 1 ? 0 : static_cast<std::uint32_t>(modulo(start / period_, banks_));
  }
  /// The start of the earliest period that has not closed by then.
  [[nodiscard]] std::int64_t earliest_open(std::int64_t latest) const;

  [[nodiscard]] SLUICE_FN header& head(std::uint32_t bank = 0) const { return reinterpret_cast<header*>(state_)[bank]; }
  [[nodiscard]] SLUICE_FN std::uint64_t* key(std::size_t entry_id) const {
    return reinterpret_cast<std::uint64_t*>(&head(banks_)) + entry_id * key_words_;
  }
  [[nodiscard]] SLUICE_FN std::uint64_t* counts() const { return key(entries()); }
  [[nodiscard]] SLUICE_FN std::uint64_t* first_positions() const { return counts() + entries(); }
  /// Holds entries' numbers or `no_entry`, and is at most half full.
  [[nodiscard]] SLUICE_FN std::uint32_t* index(std::uint32_t bank) const {
    return reinterpret_cast<std::uint32_t*>(first_positions() + entries()) + std::size_t{bank} * index_size_;
  }
  [[nodiscard]] SLUICE_FN std::uint32_t index_size() const { return index_size_; }
  template <class Total>
  [[nodiscard]] SLUICE_FN Total* totals() const {
    return reinterpret_cast<Total*>(state_ + totals_offset_);
  }

  [[nodiscard]] SLUICE_FN bool are_same(key_ref a, key_ref b) const {
    std::uint64_t differing = *a ^ *b;
    for (std::uint32_t word = 1; word < key_words_; ++word) differing |= a[word] ^ b[word];
    return differing == 0;
  }
  SLUICE_FN void copy_key(key_ref from, std::uint64_t* to) const {
    for (std::uint32_t word = 0; word < key_words_; ++word) to[word] = from[word];
  }
  /// One word that depends on all of a key. It is the key, if that has only one.
  [[nodiscard]] SLUICE_FN std::uint64_t condensed(key_ref of) const {
    std::uint64_t bits = *of;
    for (std::uint32_t word = 1; word < key_words_; ++word) bits = mixed_bits(bits) + of[word];
    return bits;
  }

  [[nodiscard]] SLUICE_FN std::uint32_t home_slot(key_ref of) const {
    return static_cast<std::uint32_t>(dense_ ? *of : mixed_bits(condensed(of))) & (index_size_ - 1);
  }
  [[nodiscard]] SLUICE_FN std::uint32_t next_slot(std::uint32_t slot) const { return (slot + 1) & (index_size_ - 1); }
  /// The slot of a bank's index that holds a key's entry, or else the free one that would.
  [[nodiscard]] SLUICE_FN std::uint32_t& slot_of(std::uint32_t bank, key_ref of) const {
    std::uint32_t* const slots = index(bank);
    std::uint32_t slot = home_slot(of);
    while (!dense_ && slots[slot] != no_entry && !are_same(key(slots[slot]), of)) slot = next_slot(slot);
    return slots[slot];
  }
  SLUICE_FN void open_entry(std::uint32_t entry_id, key_ref of, std::uint64_t position) const {
    copy_key(of, key(entry_id));
    counts()[entry_id] = 0;
    first_positions()[entry_id] = position;
  }

 private:
  SLUICE_FN static std::int64_t modulo(std::int64_t number, std::int64_t by) {
    const std::int64_t rest = number % by;
    return rest < 0 ? rest + by : rest;
  }
  SLUICE_FN static std::uint64_t distance(std::int64_t from, std::int64_t to) {
    return static_cast<std::uint64_t>(to) - static_cast<std::uint64_t>(from);
  }

  std::byte* state_ = nullptr;
  std::size_t columns_;
  std::size_t totals_offset_ = 0;
  std::int64_t period_;
  std::uint64_t open_for_;  // A period's length and the lateness.
  std::uint32_t capacity_;
  std::uint32_t banks_;
  std::uint32_t key_words_;
  std::uint32_t index_size_ = 0;
  bool unsigned_times_;
  bool dense_;
};

/// Where the members of a `keyed` or a `keyed_period` lie. Its count follows its key's words.
struct keyed_record_form {
  std::uint32_t bytes;
  std::uint32_t key_offset;
  std::uint32_t total_offset;
};

/// One call of a keyed stage, whose first operands are its keys and, if it has periods, its times.
struct keyed_chunk {
  key_table table;
  const std::uint64_t* keys;
  const std::int64_t* times;
  const std::uint8_t* absent;
  extent_ref items;
  fault_flag fault;
  void* out;
  keyed_record_form record;
  extent* records;
  bool last;

  [[nodiscard]] SLUICE_FN key_ref key(std::size_t item) const { return keys + item * table.key_words(); }
  [[nodiscard]] SLUICE_FN bool is_present(std::size_t item) const { return absent == nullptr || absent[item] == 0; }
  SLUICE_FN void raise(std::size_t item, key_fault code) const { fault.raise(items.get().position + item, code); }

  /// Writes a record but for its total, and returns the address of that.
  [[nodiscard]] SLUICE_FN void* begin_record(std::size_t cell, std::int64_t start, key_ref of,
                                             std::uint64_t count) const {
    std::byte* const to = static_cast<std::byte*>(out) + cell * record.bytes;
    if (table.has_periods()) *reinterpret_cast<std::int64_t*>(to) = start;
    auto* const words = reinterpret_cast<std::uint64_t*>(to + record.key_offset);
    table.copy_key(of, words);
    words[table.key_words()] = count;
    return to + record.total_offset;
  }
  /// The same from an entry.
  [[nodiscard]] SLUICE_FN void* begin_record(std::size_t cell, std::int64_t start, std::size_t entry_id) const {
    return begin_record(cell, start, table.key(entry_id), table.counts()[entry_id]);
  }
  /// For a summary, which may be that of merged tables.
  SLUICE_FN void raise_overflow() const {
    if (table.head().overflow != key_table::no_overflow) fault.raise(table.head().overflow, key_does_not_fit);
  }
};

}  // namespace sluice::detail
