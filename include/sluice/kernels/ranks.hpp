#pragma once

// Finds the value of a given rank, on any device. Values become integer keys of the same order. A few keys go through a
// sorting network. For more, the range that holds the rank is narrowed by counting, which moves no key.

#include "sluice/kernels/portable.hpp"

namespace sluice::detail {

/// `T` is `float`, `double` or `std::int64_t`.
template <class T>
using rank_key = std::conditional_t<sizeof(T) == 4, std::int32_t, std::int64_t>;

/// The key of every NaN, and of what is left out.
template <class Key>
inline constexpr Key last_key = std::numeric_limits<Key>::max();
template <class Key>
inline constexpr Key first_key = std::numeric_limits<Key>::lowest();

/// Reverses the order of the negative numbers, which turns a float's bits into its key and back.
template <class Key>
SLUICE_FN Key with_negatives_reversed(Key bits) {
  return bits ^ (bits >> (8 * sizeof(Key) - 1) & last_key<Key>);
}

template <class T>
SLUICE_FN rank_key<T> key_of_value(T value) {
  rank_key<T> bits;
  memcpy(&bits, &value, sizeof bits);
  if constexpr (std::is_integral_v<T>) {
    return bits;
  } else {
    return value != value ? last_key<rank_key<T>> : with_negatives_reversed(bits);  // NOLINT(misc-redundant-expression)
  }
}

template <class T>
SLUICE_FN T value_of_key(rank_key<T> key) {
  if constexpr (!std::is_integral_v<T>) key = with_negatives_reversed(key);
  T value;
  memcpy(&value, &key, sizeof value);
  return value;
}

/// The keys at one rank and at the next. The second means nothing after the last rank.
template <class Key>
struct ranked_keys {
  Key lower;
  Key upper;
};

SLUICE_FN constexpr int merge_levels(unsigned count) {
  int levels = 0;
  while ((1U << levels) < count) ++levels;
  return levels;
}

/// Calls `exchange(earlier, later)` for each comparator of Batcher's odd-even merge sort.
template <class Exchange>
SLUICE_FN void for_each_exchange(unsigned count, int levels, const Exchange& exchange) {
  SLUICE_DETAIL_UNROLL
  for (int level = 0; level < levels; ++level) {
    SLUICE_DETAIL_UNROLL
    for (int pass = 0; pass < levels; ++pass) {
      if (pass > level) continue;
      const unsigned distance = 1U << (level - pass);
      SLUICE_DETAIL_UNROLL
      for (unsigned at = 0; at < count; ++at) {
        const unsigned other = at + distance;
        if (other < count && ((at & distance) == 0) == (pass == 0) && (at ^ other) >> level < 2) exchange(at, other);
      }
    }
  }
}

template <class Key>
SLUICE_FN void put_in_order(Key& earlier, Key& later) {
  const Key a = earlier;
  const Key b = later;
  earlier = b < a ? b : a;
  later = b < a ? a : b;
}

/// It sorts the keys, which stay in registers.
template <class Key, unsigned Count>
SLUICE_FN ranked_keys<Key> select_by_sorting(Key (&keys)[Count], unsigned rank) {
  constexpr int levels = merge_levels(Count);
  for_each_exchange(Count, levels, [&](unsigned a, unsigned b) { put_in_order(keys[a], keys[b]); });
  if constexpr (Count > 2) {
    if (rank == (Count - 1) / 2) return {keys[(Count - 1) / 2], keys[(Count + 1) / 2]};  // A median needs no search.
  }
  ranked_keys<Key> found{keys[0], last_key<Key>};
  SLUICE_DETAIL_UNROLL
  for (unsigned at = Count - 1; at > 0; --at) found.upper = at > rank ? keys[at] : found.upper;
  SLUICE_DETAIL_UNROLL
  for (unsigned at = 1; at < Count; ++at) found.lower = at <= rank ? keys[at] : found.lower;
  return found;
}

/// Keys from `low` to `high`, among which a rank lies.
template <class Key>
struct key_range {
  using distance = std::conditional_t<sizeof(Key) == 4, std::uint32_t, std::uint64_t>;

  Key low;
  Key high;
  bool ends_at_rank = false;  ///< The rank's key is the last of all that are not above `high`.

  [[nodiscard]] SLUICE_FN bool is_settled() const { return ends_at_rank || low == high; }
  [[nodiscard]] SLUICE_FN static distance between(Key from, Key to) {
    return static_cast<distance>(to) - static_cast<distance>(from);
  }
  [[nodiscard]] SLUICE_FN static Key moved(Key from, distance by) {
    return static_cast<Key>(static_cast<distance>(from) + by);
  }
};

// A team is the threads that share a set of keys. `each(take)` calls `take(key)` for those of the calling thread.

struct lone_thread {
  SLUICE_FN static unsigned sum(unsigned own) { return own; }
  template <class Distance>
  SLUICE_FN static Distance least(Distance own) {
    return own;
  }
};

/// The first key from `low` up, and the first from `high` down. A key on the wrong side is far away, since distances
/// wrap round.
template <class Team, class Each, class Key>
SLUICE_FN key_range<Key> nearest_keys(const Team& team, const Each& each, Key low, Key high) {
  using range = key_range<Key>;
  auto up = ~typename range::distance{};
  auto down = up;
  each([&](Key key) {
    up = least_of(up, range::between(low, key));
    down = least_of(down, range::between(key, high));
  });
  return {range::moved(low, team.least(up)), range::moved(high, 0 - team.least(down))};
}

template <class Team, class Each, class Key>
SLUICE_FN unsigned count_up_to(const Team& team, const Each& each, Key most) {
  unsigned count = 0;
  each([&](Key key) { count += key <= most ? 1 : 0; });
  return team.sum(count);
}

/// Halves the range until it is settled. Equal keys never fall apart, so now and then it shrinks to the keys in it.
template <class Team, class Each, class Key>
SLUICE_FN void narrow_range(const Team& team, const Each& each, unsigned rank, key_range<Key>& range) {
  constexpr unsigned steps_between_shrinking = 8;
  SLUICE_DETAIL_KEEP_LOOP
  for (unsigned step = 1; !range.is_settled(); ++step) {
    const Key middle = range.moved(range.low, range.between(range.low, range.high) / 2);
    const unsigned count = count_up_to(team, each, middle);
    range =
        count > rank ? key_range<Key>{range.low, middle, count == rank + 1} : key_range<Key>{middle + 1, range.high};
    if (step % steps_between_shrinking == 0 && !range.is_settled()) {
      range = nearest_keys(team, each, range.low, range.high);
    }
  }
}

/// Keys above `most` are left out, and `rank` must be below the number of the others.
template <class Team, class Each, class Key>
SLUICE_FN ranked_keys<Key> select_by_counting(const Team& team, const Each& each, unsigned rank, Key most) {
  key_range<Key> range = nearest_keys(team, each, first_key<Key>, most);
  narrow_range(team, each, rank, range);
  if (!range.ends_at_rank) return {range.high, range.high};
  const key_range<Key> around = nearest_keys(team, each, range.moved(range.high, 1), range.high);
  return {around.high, around.low};
}

}  // namespace sluice::detail
