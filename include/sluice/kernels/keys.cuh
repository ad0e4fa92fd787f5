#pragma once

// The kernels of the keyed stages that need the reducer's type. key_groups.hpp has the method.

#include "sluice/kernels/fold.cuh"
#include "sluice/kernels/key_index.cuh"

namespace sluice::detail {

/// A sorted row's value, or what it is computed from.
template <class T>
struct sorted_value {
  T value;
  bool starts_group;
};

template <class Evaluator>
struct sorted_source {
  using fetched = sorted_value<typename reader<Evaluator>::fetched_one>;

  const std::uint32_t* labels;
  const std::uint32_t* order;
  reader<Evaluator> from;

  __device__ fetched fetch(std::size_t first, std::size_t column, std::uint32_t further_rows) const {
    const std::size_t row = first + further_rows;
    const bool starts = (row == 0) | (labels[row] != labels[row == 0 ? 0 : row - 1]);
    return {from.fetch_one(std::size_t{order[row]} * from.width() + column), starts};
  }
  __device__ sorted_value<typename Evaluator::value_type> element(const fetched& loaded) const {
    return {from.value_of(loaded.value), loaded.starts_group};
  }
};

template <keyed_result Kind, class Reducer>
struct keyed_fold {
  using total = accumulator_t<Reducer>;
  using finished = result_t<Reducer>;
  using value = group_total<total>;

  keyed_arguments given;
  Reducer reducer;

  __device__ value identity() const { return {reducer.identity(), 0, false}; }
  __device__ value combine(const value& earlier, const value& later) const {
    if (later.restarts) return later;
    return {reducer.combine(earlier.total, later.total), earlier.length + later.length, earlier.restarts};
  }
  template <class T>
  __device__ value add(const value& before, const sorted_value<T>& row, std::size_t) const {
    return combine(before, {reducer.lift(row.value), 1, row.starts_group});
  }
  __device__ void carry(std::size_t, const value&, const value&) const {}

  __device__ void store(std::size_t row, std::size_t column, const value&, const value& group) const {
    const bool ends = groups().ends_group(row);
    if (ends || Kind == keyed_result::running) store_total(row, column, group, ends);
  }
  /// Out of line, as each row of an unrolled tile would have a copy.
  __device__ __noinline__ void store_total(std::size_t row, std::size_t column, const value group, bool ends) const {
    if constexpr (Kind == keyed_result::records) {
      const std::uint32_t number = groups().rows[0].labels[row];
      if (number == groups().most_groups) return;
      of_group(number, column) = group.total;
      if (column == 0) groups().counts[number] = group.length;
    } else if constexpr (Kind == keyed_result::by_key) {
      if (const std::uint32_t entry_id = entry_of(row); entry_id != key_groups::none) {
        kept(entry_id, column) = reducer.combine(kept(entry_id, column), group.total);
      }
    } else {
      const std::uint32_t entry_id = entry_of(row);
      if (entry_id == key_groups::none) return;
      const total all = reducer.combine(kept(entry_id, column), group.total);
      static_cast<finished*>(chunk().out)[groups().rows[0].order[row] * table().columns() + column] =
          reducer.finish(all);
      if (!ends) return;
      aside_for(row, entry_id, column) = all;
      if (column == 0 && !table().is_direct()) table().counts()[entry_id] += group.length;
    }
  }

  __device__ void for_cells(std::size_t first, std::size_t step) const {
    const auto for_rows = [&](std::size_t rows, std::size_t columns, const auto& visit) {
      for (std::size_t cell = first; cell < rows * columns; cell += step) {
        const std::size_t row = columns == 1 ? cell : cell / columns;
        visit(row, cell - row * columns);
      }
    };
    const std::size_t columns = table().columns();
    if constexpr (Kind == keyed_result::running) {
      if (given.step == keyed_step::keep_totals) {
        return for_rows(chunk().items.get().count, columns, [&](std::size_t row, std::size_t column) {
          if (!groups().ends_group(row) || entry_of(row) == key_groups::none) return;
          kept(entry_of(row), column) = aside_for(row, entry_of(row), column);
        });
      }
    } else if (given.step == keyed_step::give_summary) {
      if (Kind == keyed_result::records && first == 0) chunk().raise_overflow();
      return for_rows(table().capacity(), columns, [&](std::size_t entry_id, std::size_t column) {
        const std::size_t cell = entry_id * columns + column;
        give(kept(entry_id, column), Kind == keyed_result::records ? chunk().begin_record(cell, 0, entry_id)
                                                                   : static_cast<finished*>(chunk().out) + cell);
      });
    }
    if constexpr (Kind == keyed_result::records) {
      if (given.step == keyed_step::add_to_entries) {
        for_rows(table().banks(), 1, [&](std::size_t bank, std::size_t) {
          bank_facts& before = groups().banks[bank];
          if (before.used != 0 && groups().closes(before.start))
            before.first_record = groups().first_record_of(before.start);
        });
        return for_rows(groups().facts->groups, columns, [&](std::size_t rank, std::size_t column) {
          if (groups().entries[rank] != key_groups::none) add_group(rank, groups().entries[rank], column);
        });
      }
      for (std::uint32_t bank = 0; given.step == keyed_step::close_banks && bank < table().banks(); ++bank) {
        const bank_facts before = groups().banks[bank];
        if (before.used == 0 || !groups().closes(before.start)) continue;
        for_rows(table().index_size(), 1,
                 [&](std::size_t slot, std::size_t) { table().index(bank)[slot] = key_groups::none; });
        for_rows(before.used, columns, [&](std::size_t place, std::size_t column) {
          const std::size_t entry_id = bank * table().capacity() + place;
          give(kept(entry_id, column),
               chunk().begin_record((before.first_record + place) * columns + column, before.start, entry_id));
          kept(entry_id, column) = reducer.identity();
        });
      }
    }
    if constexpr (Kind != keyed_result::by_key) {
      if (given.step != keyed_step::place_groups) return;
      for_rows(table().banks(), 1, [&](std::size_t bank, std::size_t) { groups().settle(bank); });
      for_rows(groups().facts->groups, Kind == keyed_result::running ? 1 : columns,
               [&](std::size_t rank, std::size_t column) { place_group(rank, column); });
    }
  }

  __device__ void place_group(std::size_t rank, std::size_t column) const {
    std::uint32_t entry_id = groups().entries[rank];
    if (entry_id != key_groups::none && table().has_periods()) return;
    if (entry_id == key_groups::none) {
      const std::uint32_t number = groups().number_at(rank);
      const std::uint32_t item = groups().firsts[number];
      const std::int64_t start = table().has_periods() ? groups().starts[rank] : 0;
      const std::uint32_t place = groups().keys_before(rank, start);
      if (place >= table().capacity()) return chunk().raise(item, key_does_not_fit);
      if (Kind == keyed_result::records && groups().closes(start)) {
        const std::size_t cell = (groups().first_record_of(start) + place) * table().columns() + column;
        return give(of_group(number, column),
                    chunk().begin_record(cell, start, chunk().key(item), groups().count_of(number)));
      }
      entry_id = groups().bank_at(rank) * table().capacity() + place;
      if (column == 0) {
        table().open_entry(entry_id, chunk().key(item), chunk().items.get().position + item);
        std::uint32_t* const index = table().index(groups().bank_at(rank));
        std::uint32_t slot = table().home_slot(chunk().key(item));
        while (atomicCAS(index + slot, key_groups::none, entry_id) != key_groups::none) slot = table().next_slot(slot);
      }
    }
    if constexpr (Kind == keyed_result::running) {
      groups().entries[rank] = entry_id;
    } else {
      add_group(rank, entry_id, column);
    }
  }

  __device__ void add_group(std::size_t rank, std::uint32_t entry_id, std::size_t column) const {
    const std::uint32_t number = groups().number_at(rank);
    const std::uint32_t count = groups().count_of(number);
    kept(entry_id, column) = reducer.combine(kept(entry_id, column), of_group(number, column));
    if (column == 0) atomicAdd(reinterpret_cast<unsigned long long*>(table().counts() + entry_id), count);
  }
  __device__ void give(const total& all, void* to) const { *static_cast<finished*>(to) = reducer.finish(all); }

  __device__ const key_groups& groups() const { return given.groups; }
  __device__ const keyed_chunk& chunk() const { return given.groups.chunk; }
  __device__ const key_table& table() const { return given.groups.chunk.table; }
  /// For a sorted row of a stage without periods.
  __device__ std::uint32_t entry_of(std::size_t row) const {
    const std::uint32_t label = groups().rows[0].labels[row];
    return label == groups().most_groups ? key_groups::none : table().is_direct() ? label : groups().entries[label];
  }
  __device__ total& kept(std::size_t entry_id, std::size_t column) const {
    return table().template totals<total>()[entry_id * table().columns() + column];
  }
  __device__ total& of_group(std::size_t number, std::size_t column) const {
    if (ignores_order<Reducer> && !groups().sorts) return reinterpret_cast<total&>(groups().slot_of(number).total);
    return static_cast<total*>(groups().totals)[number * table().columns() + column];
  }
  __device__ total& aside_for(std::size_t row, std::uint32_t entry_id, std::size_t column) const {
    const std::size_t place = table().capacity() <= chunk().items.known.count ? entry_id : row;
    return static_cast<total*>(given.aside)[place * table().columns() + column];
  }
};

template <class Reducer>
inline constexpr bool is_sum = false;
template <class T, class Result>
inline constexpr bool is_sum<sum<T, Result>> = true;

// A slot's word holds a total in its first bytes.

template <class Total>
__device__ unsigned long long word_of(Total total) {
  unsigned long long word = 0;
  memcpy(&word, &total, sizeof total);
  return word;
}

template <class Reducer>
__device__ accumulator_t<Reducer> total_in(unsigned long long word) {
  accumulator_t<Reducer> total;
  memcpy(&total, &word, sizeof total);
  return total;
}

template <class Reducer>
__device__ void combine_atomically([[maybe_unused]] const Reducer& reducer, unsigned long long* word,
                                   accumulator_t<Reducer> more) {
  if constexpr (is_sum<Reducer>) {
    atomicAdd(word, more);
  } else {
    for (unsigned long long seen = word_of(reducer.identity()), before = ~seen; seen != before;) {
      const unsigned long long after = word_of(reducer.combine(total_in<Reducer>(before = seen), more));
      if (after != before) seen = atomicCAS(word, before, after);
    }
  }
}

/// For items of one value. A warp first combines its values of one group, and a block those of the first groups that it
/// meets, so that frequent keys do not queue at one address.
template <class Reducer, class Evaluator>
__global__ void __launch_bounds__(fold_threads)
    total_groups_kernel(const __grid_constant__ keyed_fold<keyed_result::records, Reducer> fold, unsigned slice,
                        const __grid_constant__ sorted_source<Evaluator> source) {
  using gpu_fold_tuning::block_groups;
  struct partial {
    std::uint32_t slot;
    std::uint32_t count;
    unsigned long long total;
  };
  __shared__ partial partials[block_groups];
  const Reducer& reducer = fold.reducer;
  const auto add = [&](auto& to, std::uint32_t count, accumulator_t<Reducer> total) {
    atomicAdd(&to.count, count);
    combine_atomically(reducer, &to.total, total);
  };
  for (unsigned at = threadIdx.x; at < block_groups; at += fold_threads) {
    partials[at] = {key_groups::none, 0, word_of(reducer.identity())};
  }
  __syncthreads();
  find_groups(fold.groups(), slice, [&](std::uint32_t item, bool, bool has_group, unsigned peers, std::uint32_t slot) {
    const accumulator_t<Reducer> own = has_group ? reducer.lift(source.from[item]) : reducer.identity();
    accumulator_t<Reducer> all = own;
    for (unsigned rest = peers & (peers - 1); __any_sync(whole_warp, rest != 0); rest &= rest - 1) {
      const accumulator_t<Reducer> other = from_lane(own, __ffs(rest) - 1);
      if (rest != 0) all = reducer.combine(all, other);
    }
    if (slot == key_groups::none) return;
    partial& near = partials[slot % block_groups];
    const std::uint32_t held = atomicCAS(&near.slot, key_groups::none, slot);
    if (held == key_groups::none || held == slot) return add(near, __popc(peers), all);
    add(fold.groups().slots[slot], __popc(peers), all);
  });
  __syncthreads();
  for (unsigned at = threadIdx.x; at < block_groups; at += fold_threads) {
    const partial own = partials[at];
    if (own.slot != key_groups::none) add(fold.groups().slots[own.slot], own.count, total_in<Reducer>(own.total));
  }
}

template <keyed_result Kind, class Reducer, class Evaluator>
struct key_kernels {
  template <unsigned Which>
  static constexpr auto at() {
    if constexpr (Which != total_groups) {
      return fold_kernels<keyed_fold<Kind, Reducer>, sorted_source<Evaluator>>::template at<Which>();
    } else if constexpr (Kind == keyed_result::records && ignores_order<Reducer>) {
      return &total_groups_kernel<Reducer, Evaluator>;
    } else {
      return nullptr;
    }
  }
};

}  // namespace sluice::detail
