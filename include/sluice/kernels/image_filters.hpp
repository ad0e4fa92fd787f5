#pragma once

// The stencils behind `sluice::ndimage`. Each reads a table of taps, so one kernel serves every size and footprint.
// `strip` computes several outputs that lie `step` apart, and so reads each tap once for all of them.

#include "sluice/kernels/ranks.hpp"

namespace sluice::detail {

template <class T>
struct alignas(2 * sizeof(T)) image_tap {
  int offset;  ///< From an output's own value, within a tile.
  T weight;
};

template <class T>
struct image_settings {
  unsigned taps = 0;
  T opposite = 0;  ///< Unless it is zero, a tap also takes the value at the opposite offset, times this.
  T divisor = 1;
};

/// A tap's row and column as one number.
struct tap_place {
  static constexpr int most_columns = 1 << 14;  ///< To either side, which is more than a tile holds.

  SLUICE_FN static constexpr int of(int row, int column) { return row * 2 * most_columns + column; }
  SLUICE_FN static constexpr int row(int place) { return (place + most_columns) >> 15; }
  SLUICE_FN static constexpr int column(int place) { return place - of(row(place), 0); }
};

/// The launcher puts it together in this order. A compiler that is given the `Places` of all taps unrolls them, and
/// loads each value once for a whole strip.
template <class T, int... Places>
struct image_stencil {
  static constexpr unsigned fixed_taps = sizeof...(Places);

  const image_tap<T>* taps;
  image_settings<T> settings;

  /// Calls `take(rows, offset, weight)` for each. Its value lies so many steps and values away.
  template <class Take>
  SLUICE_FN void for_each_tap(const Take& take) const {
    unsigned index = 0;
    (take(tap_place::row(Places), tap_place::column(Places), taps[index++].weight), ...);
    for (; fixed_taps == 0 && index < settings.taps; ++index) {
      const image_tap<T> tap = taps[index];
      take(0, tap.offset, tap.weight);
#ifndef __CUDA_ARCH__
      asm volatile("");  // GCC would otherwise jam two taps into one loop, which it then fails to vectorise.
#endif
    }
  }
};

/// It adds in SciPy's order and contracts nothing, so that doubles are truncated to the same integers.
template <class T, int... Places>
struct weighted_sum : image_stencil<T, Places...> {
  static constexpr bool shares_taps = true;

  template <int Count>
  SLUICE_FN void strip(const T* centre, int step, T (&results)[Count]) const {
    const auto add_up = [&](const auto& term) {
      for (T& each : results) each = 0;
      this->for_each_tap([&](int rows, int offset, T weight) {
        SLUICE_DETAIL_UNROLL
        for (int each = 0; each < Count; ++each) {
          results[each] += rounded_product(term((each + rows) * step + offset, (each - rows) * step - offset), weight);
        }
      });
    };
    const T opposite = this->settings.opposite;
    if (opposite == 0) {
      add_up([centre](int at, int) { return centre[at]; });
    } else {
      add_up([centre, opposite](int at, int facing) { return with_sign(centre[at], opposite, centre[facing]); });
    }
    if (const T divisor = this->settings.divisor; divisor != 1) {
      for (T& each : results) each /= divisor;
    }
  }

  /// The product is exact, so both forms round alike.
  SLUICE_FN static T with_sign(T first, T sign, T second) {
#ifdef __CUDA_ARCH__
    return fma(sign, second, first);
#else
    return first + sign * second;
#endif
  }
};

/// It passes over NaNs.
template <class T, bool Greatest, int... Places>
struct extreme_neighbour : image_stencil<T, Places...> {
  static constexpr bool shares_taps = true;

  template <int Count>
  SLUICE_FN void strip(const T* centre, int step, T (&results)[Count]) const {
    using key = rank_key<T>;
    for (T& each : results) each = value_of_key<T>(Greatest && std::is_integral_v<T> ? first_key<key> : last_key<key>);
    this->for_each_tap([&](int rows, int offset, T) {
      SLUICE_DETAIL_UNROLL
      for (int each = 0; each < Count; ++each)
        results[each] = better(results[each], centre[(each + rows) * step + offset]);
    });
  }

  SLUICE_FN static T better(T best, T value) {
#ifdef __CUDA_ARCH__
    return Greatest ? max(best, value) : min(best, value);
#else
    const T by_order = (Greatest ? best < value : value < best) ? value : best;
    return best != best ? value : by_order;  // NOLINT(misc-redundant-expression)
#endif
  }
};

/// For a GPU. NaNs come last.
template <class T, int... Places>
struct middle_neighbour : image_stencil<T, Places...> {
  using key = rank_key<T>;
  using image_stencil<T, Places...>::fixed_taps;
  /// More keys than this for each row of a strip would take too many registers.
  static constexpr bool shares_taps = fixed_taps != 0 && fixed_taps * sizeof(key) <= 100;

  template <int Count>
  SLUICE_FN void strip(const T* centre, int step, T (&results)[Count]) const {
    SLUICE_DETAIL_UNROLL
    for (int each = 0; each < Count; ++each) {
      results[each] = value_of_key<T>(select(
          [&](const auto& take) {
            this->for_each_tap(
                [&](int rows, int offset, T) { take(key_of_value(centre[(each + rows) * step + offset])); });
          },
          centre));
    }
  }

  template <class Each>
  SLUICE_FN key select(const Each& each_key, [[maybe_unused]] const T* centre) const {
    if constexpr (fixed_taps != 0) {
      key keys[fixed_taps];
      unsigned index = 0;
      each_key([&](key own) { keys[index++] = own; });
      return select_by_sorting(keys, fixed_taps / 2).lower;
    } else {
      const unsigned count = this->settings.taps;
      if (count <= 9) return sort_padded<9>(centre);
      if (count <= 25) return sort_padded<25>(centre);
      return select_by_counting(lone_thread(), each_key, count / 2, last_key<key>).lower;
    }
  }

  template <unsigned Slots>
  SLUICE_FN key sort_padded(const T* centre) const {
    const unsigned count = this->settings.taps;
    key keys[Slots];
    SLUICE_DETAIL_UNROLL
    for (unsigned index = 0; index < Slots; ++index) {
      const key own = key_of_value(centre[this->taps[least_of(index, count - 1)].offset]);
      keys[index] = index < count ? own : last_key<key>;
    }
    return select_by_sorting(keys, count / 2).lower;
  }
};

}  // namespace sluice::detail
