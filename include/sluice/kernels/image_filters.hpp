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
  unsigned rank = 0;
  T opposite = 0;  ///< Unless it is zero, a tap also takes the value at the opposite offset, times this.
  T divisor = 1;
};

/// The launcher puts it together in this order.
template <class T>
struct image_stencil {
  const image_tap<T>* taps;
  image_settings<T> settings;

  template <class Take>
  SLUICE_FN void for_each_tap(unsigned first, const Take& take) const {
    for (unsigned index = first; index < settings.taps; ++index) {
      const image_tap<T> tap = taps[index];
      take(tap);
#ifndef __CUDA_ARCH__
      asm volatile("");  // GCC would otherwise jam two taps into one loop, which it then fails to vectorise.
#endif
    }
  }
};

/// It adds in SciPy's order and contracts nothing, so that doubles are truncated to the same integers.
template <class T>
struct weighted_sum : image_stencil<T> {
  static constexpr bool shares_taps = true;

  template <int Count>
  SLUICE_FN void strip(const T* centre, int step, T (&results)[Count]) const {
    const auto add_up = [&](const auto& value_at) {
      for (T& each : results) each = 0;
      this->for_each_tap(0, [&](const image_tap<T>& tap) {
        SLUICE_DETAIL_UNROLL
        for (int each = 0; each < Count; ++each) {
          results[each] += rounded_product(value_at(centre + each * step, tap.offset), tap.weight);
        }
      });
    };
    const T opposite = this->settings.opposite;
    if (opposite == 0) {
      add_up([](const T* own, int offset) { return own[offset]; });
    } else {
      add_up([opposite](const T* own, int offset) { return own[offset] + opposite * own[-offset]; });
    }
    if (const T divisor = this->settings.divisor; divisor != 1) {
      for (T& each : results) each /= divisor;
    }
  }
};

/// It passes over NaNs.
template <class T, bool Greatest>
struct extreme_neighbour : image_stencil<T> {
  static constexpr bool shares_taps = true;

  template <int Count>
  SLUICE_FN void strip(const T* centre, int step, T (&results)[Count]) const {
    for (int each = 0; each < Count; ++each) results[each] = centre[each * step + this->taps[0].offset];
    this->for_each_tap(1, [&](const image_tap<T>& tap) {
      const T* const values = centre + tap.offset;
      SLUICE_DETAIL_UNROLL
      for (int each = 0; each < Count; ++each) results[each] = better(results[each], values[each * step]);
    });
  }

  SLUICE_FN static T better(T best, T value) {
#ifdef __CUDA_ARCH__
    return Greatest ? max(best, value) : min(best, value);
#else
    const T by_order = (Greatest ? best < value : value < best) ? value : best;
    return best != best ? value : by_order;
#endif
  }
};

/// For a GPU. It sorts with the first network of `Slots` keys that is large enough. NaNs come last.
template <class T, unsigned... Slots>
struct ranked_neighbour : image_stencil<T> {
  static constexpr bool shares_taps = false;

  SLUICE_FN void strip(const T* centre, int, T (&results)[1]) const {
    results[0] = value_of_key<T>(select<Slots..., 0>(centre));
  }

  template <unsigned Count, unsigned... Larger>
  SLUICE_FN rank_key<T> select(const T* centre) const {
    const unsigned count = this->settings.taps;
    const auto key_at = [&](unsigned index) { return key_of_value(centre[this->taps[index].offset]); };
    if constexpr (Count == 0) {
      const auto each = [&](const auto& take) {
        for (unsigned index = 0; index < count; ++index) take(key_at(index));
      };
      return select_by_counting(lone_thread(), each, this->settings.rank, last_key<rank_key<T>>).lower;
    } else {
      if (count > Count) return select<Larger...>(centre);
      rank_key<T> keys[Count];
      SLUICE_DETAIL_UNROLL
      for (unsigned index = 0; index < Count; ++index) {
        const rank_key<T> key = key_at(least_of(index, count - 1));
        keys[index] = index < count ? key : last_key<rank_key<T>>;
      }
      return select_by_sorting(keys, this->settings.rank).lower;
    }
  }
};

}  // namespace sluice::detail
