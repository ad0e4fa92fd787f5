#pragma once

// The parts of the keyed stages that need no types: their state, and how items find their totals in it.
//
// Dense keys without periods index the totals directly. All others are given entries in the order in which they first
// appear, which no schedule can change, and an open-addressed index finds a key's entry. When a period closes, its
// entries become records and the table starts again.

#include "sluice/kernels/chunk.hpp"
#include "sluice/kernels/keyed.hpp"
#include "sluice/kernels/reducers.hpp"

namespace sluice::detail {

/// The codes of a keyed stage's faults. At one position the first wins.
enum key_fault : unsigned { time_falls, key_does_not_fit, start_does_not_fit };

SLUICE_FN inline std::uint64_t mixed_bits(std::uint64_t bits) {
  bits = (bits ^ bits >> 32U) * 0x9E37'79B9'7F4A'7C15U;
  bits = (bits ^ bits >> 29U) * 0xBF58'476D'1CE4'E5B9U;
  return bits ^ bits >> 32U;
}

/// A view of a keyed stage's state: a header, each entry's key, count and first position, the index, and the totals.
class key_table {
 public:
  static constexpr std::uint32_t no_entry = ~0U;
  static constexpr std::uint64_t no_overflow = ~std::uint64_t{0};

  struct header {
    std::uint64_t used = 0;
    std::uint64_t records = 0;  ///< That earlier chunks gave.
    std::int64_t period_start = 0;
    std::int64_t last_time = lowest<std::int64_t>;
    std::uint64_t overflow = no_overflow;  ///< The position of a key for which a merge found no room.
  };

  /// For a request that has been checked.
  key_table(std::size_t capacity, bool dense, std::int64_t period, bool unsigned_times, std::size_t columns);

  /// The same table over the state at `address`.
  [[nodiscard]] key_table at(void* address) const {
    key_table placed = *this;
    placed.state_ = static_cast<std::byte*>(address);
    return placed;
  }
  /// Where the totals start in the state.
  [[nodiscard]] std::size_t totals_offset() const { return totals_offset_; }

  [[nodiscard]] SLUICE_FN std::uint32_t capacity() const { return capacity_; }
  [[nodiscard]] SLUICE_FN std::size_t columns() const { return columns_; }
  [[nodiscard]] SLUICE_FN bool is_direct() const { return index_size_ == 0; }
  [[nodiscard]] SLUICE_FN bool has_periods() const { return period_ != 0; }
  [[nodiscard]] SLUICE_FN bool refuses(std::uint64_t key) const { return dense_ && key >= capacity_; }

  /// Periods start at multiples of their length.
  [[nodiscard]] SLUICE_FN std::int64_t start_of_period(std::int64_t time) const {
    const std::int64_t past = time % period_;
    return static_cast<std::int64_t>(static_cast<std::uint64_t>(time) - (past < 0 ? past + period_ : past));
  }
  /// Whether the start of this time's period is an `int64_t`.
  [[nodiscard]] SLUICE_FN bool has_start(std::int64_t time) const {
    return time >= 0 || (!unsigned_times_ && start_of_period(time) <= time);
  }
  [[nodiscard]] SLUICE_FN bool in_period(std::int64_t time, std::int64_t start) const {
    return static_cast<std::uint64_t>(time) - static_cast<std::uint64_t>(start) < static_cast<std::uint64_t>(period_);
  }

  [[nodiscard]] SLUICE_FN header& head() const { return *reinterpret_cast<header*>(state_); }
  [[nodiscard]] SLUICE_FN std::uint64_t* keys() const {
    return reinterpret_cast<std::uint64_t*>(state_ + sizeof(header));
  }
  [[nodiscard]] SLUICE_FN std::uint64_t* counts() const { return keys() + capacity_; }
  [[nodiscard]] SLUICE_FN std::uint64_t* first_positions() const { return counts() + capacity_; }
  /// Holds entries' numbers or `no_entry`, and is at most half full.
  [[nodiscard]] SLUICE_FN std::uint32_t* index() const {
    return reinterpret_cast<std::uint32_t*>(first_positions() + capacity_);
  }
  [[nodiscard]] SLUICE_FN std::uint32_t index_size() const { return index_size_; }
  template <class Total>
  [[nodiscard]] SLUICE_FN Total* totals() const {
    return reinterpret_cast<Total*>(state_ + totals_offset_);
  }

  [[nodiscard]] SLUICE_FN std::uint32_t home_slot(std::uint64_t key) const {
    return static_cast<std::uint32_t>(dense_ ? key : mixed_bits(key)) & (index_size_ - 1);
  }
  [[nodiscard]] SLUICE_FN std::uint32_t next_slot(std::uint32_t slot) const { return (slot + 1) & (index_size_ - 1); }
  /// The slot of the index that holds a key's entry, or else the free one that would.
  [[nodiscard]] SLUICE_FN std::uint32_t slot_of(std::uint64_t key) const {
    std::uint32_t slot = home_slot(key);
    while (!dense_ && index()[slot] != no_entry && keys()[index()[slot]] != key) slot = next_slot(slot);
    return slot;
  }
  SLUICE_FN void open_entry(std::uint32_t entry_id, std::uint64_t key, std::uint64_t position) const {
    keys()[entry_id] = key;
    counts()[entry_id] = 0;
    first_positions()[entry_id] = position;
  }

 private:
  std::byte* state_ = nullptr;
  std::size_t columns_;
  std::size_t totals_offset_ = 0;
  std::int64_t period_;
  bool unsigned_times_;
  std::uint32_t capacity_;
  std::uint32_t index_size_ = 0;
  bool dense_;
};

/// One call of a keyed stage, whose first operands are its keys and, if it has periods, its times.
struct keyed_chunk {
  key_table table;
  const std::uint64_t* keys;
  const std::int64_t* times;
  extent_ref items;
  fault_flag fault;
  extent* records;
  bool last;

  SLUICE_FN void raise(std::size_t item, key_fault code) const { fault.raise(items.get().position + item, code); }
};

/// What a keyed stage gives.
enum class keyed_result : std::uint8_t { running, by_key, entries, periods };

template <keyed_result Kind, class Result>
using keyed_output_t =
    std::conditional_t<Kind == keyed_result::entries, keyed<Result>,
                       std::conditional_t<Kind == keyed_result::periods, keyed_period<Result>, Result>>;

/// Writes a total of the table, which is one column of an entry, as an output.
template <class Reducer, class Out>
SLUICE_FN void give_total(const Reducer& reducer, const keyed_chunk& chunk, std::size_t cell, Out* out) {
  const key_table& table = chunk.table;
  const std::size_t entry_id = cell / table.columns();
  const result_t<Reducer> total = reducer.finish(table.totals<accumulator_t<Reducer>>()[cell]);
  if constexpr (std::is_same_v<Out, result_t<Reducer>>) {
    out[cell] = total;
  } else if constexpr (std::is_same_v<Out, keyed<result_t<Reducer>>>) {
    out[cell] = {table.keys()[entry_id], table.counts()[entry_id], total};
    if (cell == 0 && table.head().overflow != key_table::no_overflow)
      chunk.fault.raise(table.head().overflow, key_does_not_fit);
  } else {
    out[cell] = {table.head().period_start, table.keys()[entry_id], table.counts()[entry_id], total};
  }
}

}  // namespace sluice::detail
