#pragma once

// What `filter`, `find` and `emit` do with each value. A Search starts with its `search_arguments`. It says
// for a value and its index in the chunk
//
//   unsigned count(value, index)          how many records it gives, up to `most`
//   unsigned write(value, index, place)   the same, and writes them from that place on
//
// If it `looks_around`, a value of a stored signal is given where it lies, between its history and its look-ahead.
// Otherwise `write` is only called for values that give a record.

#include "sluice/kernels/reader.hpp"

namespace sluice {
namespace detail {

/// Where a value lies in its stream.
struct sample_place {
  std::uint64_t position = 0;
  std::uint32_t column = 0;
  std::uint32_t width = 1;
  divider32 length;
};

struct search_arguments {
  chunk_form chunk;
  divider32 length;
  unsigned most = 1;
  fault_flag fault;
  void* out = nullptr;

  [[nodiscard]] SLUICE_FN sample_place place_of(std::size_t index) const {
    return {chunk.items.get().position + chunk.width.quotient(index), chunk.width.remainder(index),
            chunk.width.divisor(), length};
  }
};

/// The codes of a search's faults.
enum search_fault : unsigned { too_many_for_a_sample, too_many_for_a_chunk };

/// A GPU's scratch memory: each warp's count, which becomes its place, and a bit for each value.
struct search_scratch {
  std::uint64_t* counts;
  std::uint32_t* marks;
  const std::uint8_t* absent;  ///< The call's.
};

enum search_kernel : unsigned { mark_values, write_records };
inline constexpr unsigned both_search_kernels = 1U << mark_values | 1U << write_records;

}  // namespace detail

/// What `find` gives.
template <class T>
struct hit {
  std::uint64_t position;
  std::uint32_t channel;
  std::uint32_t bin;
  T value;

  bool operator==(const hit&) const = default;
};

namespace detail {

/// What a hit keeps of a value. A view lasts for one chunk only, so it gives something that stands for it.
template <class T>
SLUICE_FN auto lasting(const T& value) {
  if constexpr (is_view<T>) {
    return value.detached();
  } else {
    return value;
  }
}

/// A value as a record: itself, or a `hit`.
template <class Record, class T>
SLUICE_FN Record record_of(const T& value, [[maybe_unused]] const search_arguments& given,
                           [[maybe_unused]] std::size_t index) {
  if constexpr (std::is_same_v<T, Record>) {
    return value;
  } else {
    const sample_place where = given.place_of(index);
    return {where.position, where.length.quotient(where.column), where.length.remainder(where.column), lasting(value)};
  }
}

template <class Record, class Predicate>
struct keep_search {
  static constexpr bool looks_around = false;

  search_arguments given;
  Predicate predicate;

  static void bind(void* const*) {}
  template <class T>
  SLUICE_FN unsigned count(const T& value, std::size_t) const {
    return predicate(value) ? 1 : 0;
  }
  template <class T>
  SLUICE_FN unsigned write(const T& value, std::size_t index, std::uint64_t place) const {
    static_cast<Record*>(given.out)[place] = record_of<Record>(value, given, index);
    return 1;
  }
};

/// Searches bytes. Each stands for an equal share of an item of `values`, which it keeps unless it is zero.
template <class Record, class Evaluator>
struct mask_search {
  static constexpr bool looks_around = false;

  search_arguments given;
  std::uint32_t share;
  reader<Evaluator> values;

  SLUICE_FN static unsigned count(std::uint8_t passes, std::size_t) { return passes != 0 ? 1 : 0; }
  SLUICE_FN unsigned write(std::uint8_t, std::size_t index, std::uint64_t place) const {
    SLUICE_DETAIL_KEEP_LOOP
    for (std::uint32_t each = 0; each < share; ++each) {
      Record* const to = static_cast<Record*>(given.out) + place * share + each;
      if constexpr (std::is_same_v<Record, typename Evaluator::value_type>) {
        *to = values[index * share + each];
      } else {  // Member by member, so that a hit's padding is zero.
        const Record found = record_of<Record>(values[index], given, index);
        reinterpret_cast<std::uint64_t*>(to + 1)[-1] = 0;
        to->position = found.position, to->channel = found.channel, to->bin = found.bin, to->value = found.value;
      }
    }
    return 1;
  }
};

}  // namespace detail
}  // namespace sluice
