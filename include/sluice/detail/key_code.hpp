#pragma once

// The launcher of the keyed stages, which both languages share, and what it needs of a reducer.

#include "sluice/detail/reducer_code.hpp"
#include "sluice/kernels/key_table.hpp"

namespace sluice::detail {

/// What a keyed stage was asked for. Exactly one of `keys` and `capacity` is not zero.
struct key_request {
  std::string name;
  std::size_t keys = 0;
  std::size_t capacity = 0;
  std::int64_t period = 0;      ///< Zero for none.
  bool unsigned_times = false;  ///< They were converted to `int64_t`, so a negative one was too large for that.
  std::int64_t lateness = 0;
};

struct keyed_code : reducer_code {
  bool ignores_order;
  /// Folds row k onto the totals that start at `entries[k] * columns`. `running`, if set, gets each new result.
  void (*fold_by_key)(const void*, value_rows rows, const std::uint32_t* entries, std::size_t columns, void* totals,
                      void* running);
};

template <bool Running, class Reducer, class T>
void fold_by_key(const void* given, value_rows block, const std::uint32_t* entries, std::size_t columns, void* totals,
                 void* running) {
  const Reducer reducer = *static_cast<const Reducer*>(given);
  const auto add = [&](std::size_t cell, std::size_t index, [[maybe_unused]] std::size_t out_index) {
    auto& into = static_cast<accumulator_t<Reducer>*>(totals)[cell];
    into = folded(reducer, into, static_cast<const T*>(block.values)[index]);
    if constexpr (Running) static_cast<result_t<Reducer>*>(running)[out_index] = reducer.finish(into);
  };
  for (std::size_t row = 0; columns == 1 && row < block.rows; ++row) add(entries[row], row, row);
  for (std::size_t row = 0; columns != 1 && row < block.rows; ++row) {
    const std::size_t first = entries[row] * columns;
    for (std::size_t at = 0; at < block.width; ++at) add(first + at, row * block.step + at, row * columns + at);
  }
}

template <bool Running, class T, class Reducer>
keyed_code code_for_keys(const Reducer& reducer) {
  keyed_code code{reducer_loops<Reducer, T>::common(reducer), ignores_order<Reducer>, fold_by_key<Running, Reducer, T>};
  code.finish = reducer_loops<Reducer, T>::finish;
  return code;
}

/// A key is a `std::uint64_t`, or a struct of those words that is aligned as the key of a record is. The times that
/// periods need are `std::int64_t`.
wire add_keyed(keyed_result kind, key_request asked, const wire& keys, const wire* times, const stage_input& input,
               const keyed_code& code, const gpu_code& kernels);

}  // namespace sluice::detail
