#pragma once

// How a GPU brings together a chunk's items of one key and period, which are a group.
//
// Before it needs the state, it finds the groups in a hash table of the chunk's own, numbers them in order of
// appearance, and totals each. A reducer that ignores order adds to the total in that table. For any other, the items'
// indices are sorted by group, stably, so that a segmented scan can fold every group in order however unequal they are.
// The groups are then looked up in the state, and the fresh ones, which have no entry, are counted. Each group's entry
// or record follows from those counts.

#include "sluice/kernels/fold_cut.hpp"
#include "sluice/kernels/key_table.hpp"

namespace sluice::detail {

/// A slot of the chunk's hash table, which fills one sector of memory.
struct alignas(32) group_slot {
  static constexpr std::uint64_t no_tag = 0x6A09'E667'F3BC'C909U;

  std::uint32_t first;  ///< The group's earliest item so far.
  std::uint32_t count;
  std::uint64_t tag;  ///< It is set after `first`, and spares most items a look at that one's key.
  unsigned long long total;
  std::uint32_t number;
};

/// What the kernels have found out about the chunk.
struct group_facts {
  std::uint32_t groups;  ///< Those that start after an item that came too late do not count.
  std::uint32_t opened[gpu_fold_tuning::most_key_slices];  ///< The slots that each slice took.
  std::int64_t latest;
  std::int64_t latest_before;
  std::uint32_t tallying_blocks[2];  ///< That have started, in each of the two tallies.
};

/// A bank as it was before the chunk.
struct bank_facts {
  std::int64_t start;
  std::uint32_t used;
  std::uint32_t first_rank;
  std::uint32_t first_record;  ///< If it closes.
};

/// Some items or groups: how many of them count, and their latest time.
struct group_tally {
  std::uint32_t count;
  std::int64_t latest;
};

/// What a block tells those after it.
struct block_tally {
  std::int64_t latest;
  std::uint32_t count;
  std::uint32_t tallies_done;
};

/// A sort alternates between two pairs of these.
struct sorted_labels {
  std::uint32_t* labels;
  std::uint32_t* order;
};

/// A chunk and its groups, which lie in scratch memory. A group's *rank* is its place by bank, and then by number.
/// Within a bank that is the order of the periods too, since a period closes before the next takes its bank.
struct key_groups {
  static constexpr std::uint32_t none = key_table::no_entry;

  keyed_chunk chunk;
  bool sorts;
  /// The table is filled a slice at a time, and no more once it has too many keys. So its size follows the capacity.
  std::uint32_t slice_items;
  std::uint32_t most_groups;  ///< Also the label of the items that are left out.

  group_facts* facts;
  bank_facts* banks;  ///< With one more, for its `first_rank`.
  block_tally* tallies;
  std::uint32_t* digit_counts;
  group_slot* slots;
  std::uint32_t* first_bits;  ///< A bit for each item that is the first of its group.
  std::uint32_t* item_slots;  ///< Without a sort, only for those.

  // By number.
  std::uint32_t* firsts;
  std::uint32_t* counts;  ///< After a sort, as the totals are. Without one, both are in the group's slot.
  void* totals;
  // By rank.
  std::int64_t* starts;
  std::uint32_t* entries;
  std::uint32_t* fresh_before;

  sorted_labels rows[2];    ///< The first has the items by their keys if the table is direct, and else by group.
  sorted_labels ranked[2];  ///< The first has the groups by bank, if there are several.

  [[nodiscard]] SLUICE_FN const key_table& table() const { return chunk.table; }
  [[nodiscard]] SLUICE_FN std::uint32_t slots_for(std::size_t items) const {
    return static_cast<std::uint32_t>(least_of<std::size_t>(items, table().capacity() + slice_items) * 3 / 2 + 1);
  }
  [[nodiscard]] SLUICE_FN bool ends_group(std::size_t row) const {
    return row + 1 == chunk.items.get().count || rows[0].labels[row + 1] != rows[0].labels[row];
  }
  [[nodiscard]] SLUICE_FN std::uint32_t number_at(std::size_t rank) const {
    return table().banks() == 1 ? static_cast<std::uint32_t>(rank) : ranked[0].order[rank];
  }
  [[nodiscard]] SLUICE_FN std::uint32_t bank_at(std::size_t rank) const {
    return table().banks() == 1 ? 0 : ranked[0].labels[rank];
  }
  [[nodiscard]] SLUICE_FN group_slot& slot_of(std::size_t number) const { return slots[item_slots[firsts[number]]]; }
  [[nodiscard]] SLUICE_FN std::uint32_t count_of(std::size_t number) const {
    return sorts ? counts[number] : slot_of(number).count;
  }
  [[nodiscard]] SLUICE_FN std::int64_t latest() const {
    return facts->latest > facts->latest_before ? facts->latest : facts->latest_before;
  }
  [[nodiscard]] SLUICE_FN bool closes(std::int64_t start) const {
    return table().has_periods() && (chunk.last || table().has_closed(start, latest()));
  }

  /// The first index of a range for which `holds` is false. It must not be true of any after that.
  template <class Holds>
  SLUICE_FN static std::uint32_t first_without(std::uint32_t begin, std::uint32_t end, const Holds& holds) {
    while (begin < end) {
      const std::uint32_t middle = begin + (end - begin) / 2;
      if (holds(middle)) {
        begin = middle + 1;
      } else {
        end = middle;
      }
    }
    return begin;
  }
  /// The rank of a bank's first group whose period's start is not `early`.
  template <class Early>
  [[nodiscard]] SLUICE_FN std::uint32_t rank_after(std::uint32_t bank, const Early& early) const {
    if (!table().has_periods()) return 0;
    return first_without(banks[bank].first_rank, banks[bank + 1].first_rank,
                         [&](std::uint32_t rank) { return early(starts[rank]); });
  }
  /// The keys in all periods whose starts are `early`.
  template <class Early>
  [[nodiscard]] SLUICE_FN std::uint32_t records_of(const Early& early) const {
    std::uint32_t all = 0;
    for (std::uint32_t bank = 0; bank < table().banks(); ++bank) {
      all += fresh_before[rank_after(bank, early)] - fresh_before[banks[bank].first_rank];
      if (early(banks[bank].start)) all += banks[bank].used;
    }
    return all;
  }
  [[nodiscard]] SLUICE_FN std::uint32_t first_record_of(std::int64_t start) const {
    return records_of([start](std::int64_t other) { return other < start; });
  }
  /// How many keys came before a fresh group in its period.
  [[nodiscard]] SLUICE_FN std::uint32_t keys_before(std::size_t rank, std::int64_t start) const {
    const std::uint32_t bank = bank_at(rank);
    return (banks[bank].start == start ? banks[bank].used : 0) + fresh_before[rank] -
           fresh_before[rank_after(bank, [start](std::int64_t other) { return other < start; })];
  }

  /// Gives a bank's header what it has after the chunk, and the first one's what all share.
  SLUICE_FN void settle(std::uint32_t bank) const {
    const auto is_closing = [this](std::int64_t start) { return closes(start); };
    const std::uint32_t open = rank_after(bank, is_closing);
    const std::uint32_t end = banks[bank + 1].first_rank;
    key_table::header& head = table().head(bank);
    head.used = least_of((closes(banks[bank].start) ? 0 : banks[bank].used) + fresh_before[end] - fresh_before[open],
                         table().capacity());
    if (!table().has_periods()) return;
    if (open != end) head.period_start = starts[open];
    if (bank != 0) return;
    head.latest = latest();
    *chunk.records = {head.records, records_of(is_closing)};
    head.records += chunk.records->count;
  }
};

/// What a keyed fold's kernel for each cell does.
enum class keyed_step : std::uint8_t {
  add_to_entries,  ///< With periods, for the groups that have one.
  close_banks,
  place_groups,  ///< The others get an entry or a record.
  keep_totals,   ///< After a scan.
  give_summary,
};

struct keyed_arguments {
  key_groups groups;
  void* aside;  ///< Totals in scratch memory.
  keyed_step step;
};

/// The total of sorted rows, since the start of the last group among them.
template <class Total>
struct group_total {
  Total total;
  std::uint32_t length;
  bool restarts;
};

/// The kernel that totals the groups as it finds them has a place in the list that a keyed fold leaves free.
inline constexpr fold_kernel total_groups = reduce_packed;

}  // namespace sluice::detail
