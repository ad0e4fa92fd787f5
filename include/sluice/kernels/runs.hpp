#pragma once

// Unbroken runs of values that pass a test, as a Fold.

#include "sluice/kernels/chunk.hpp"
#include "sluice/kernels/reducers.hpp"

namespace sluice {

/// What `runs` gives.
template <class Total>
struct run {
  std::uint64_t start;
  std::uint64_t length;
  Total total;

  bool operator==(const run&) const = default;
};

namespace detail {

struct runs_arguments {
  void* out;
  extent input;
  extent* records;
  bool last;
  const std::uint8_t* absent;
};

template <class Predicate, class Reducer>
struct runs_fold {
  using total = accumulator_t<Reducer>;
  /// A stretch of input: the runs that ended in it, and the one that is open at its end.
  struct value {
    std::uint64_t ended;
    std::uint64_t open_length;
    total open_total;
    bool starts_with_miss;
    bool has_miss;
  };

  runs_arguments given;
  Predicate predicate;
  Reducer reducer;

  SLUICE_FN run<total>* out() const { return static_cast<run<total>*>(given.out); }
  SLUICE_FN value identity() const { return {0, 0, reducer.identity(), false, false}; }
  SLUICE_FN static bool is_empty(const value& stretch) { return !stretch.has_miss && stretch.open_length == 0; }
  SLUICE_FN value combine(const value& earlier, const value& later) const {
    return {earlier.ended + later.ended + (earlier.open_length != 0 && later.starts_with_miss ? 1 : 0),
            later.has_miss ? later.open_length : earlier.open_length + later.open_length,
            later.has_miss ? later.open_total : reducer.combine(earlier.open_total, later.open_total),
            is_empty(earlier) ? later.starts_with_miss : earlier.starts_with_miss, earlier.has_miss || later.has_miss};
  }
  SLUICE_FN value after_miss(const value& before) const {
    return {before.ended + (before.open_length != 0 ? 1 : 0), 0, reducer.identity(),
            before.starts_with_miss || is_empty(before), true};
  }
  template <class T>
  SLUICE_FN value add(const value& before, const T& element, std::size_t item) const {
    if ((given.absent != nullptr && given.absent[item] != 0) || !predicate(element)) return after_miss(before);
    return {before.ended, before.open_length + 1, folded(reducer, before.open_total, element), before.starts_with_miss,
            before.has_miss};
  }

  /// The open run, if the chunk's item `end` is the first after it.
  SLUICE_FN run<total> closed(const value& upto, std::size_t end) const {
    return {given.input.position + end - upto.open_length, upto.open_length, upto.open_total};
  }
  SLUICE_FN void store(std::size_t item, std::size_t, const value& before, const value& after) const {
    if (after.ended != before.ended) out()[before.ended - given.records->position] = closed(before, item);
  }
  SLUICE_FN void carry(std::size_t, const value& before, const value& after) const {
    std::uint64_t count = after.ended - before.ended;
    if (given.last && after.open_length != 0) out()[count++] = closed(after, given.input.count);
    *given.records = {before.ended, count};
  }
};

/// For an expression that gives both a value and whether it passes.
template <class T>
struct flagged {
  T value;
  std::uint8_t passes;
};

struct is_flagged {
  template <class T>
  SLUICE_FN bool operator()(const flagged<T>& each) const {
    return each.passes != 0;
  }
};

template <class Reducer, class T>
struct of_flagged : Reducer {
  SLUICE_FN accumulator_t<Reducer> lift(const flagged<T>& each) const { return Reducer::lift(each.value); }
};

}  // namespace detail
}  // namespace sluice
