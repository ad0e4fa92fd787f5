#pragma once

// A reducer's loops for the CPU. Fused maps are evaluated a block at a time, so these are compiled once for each
// reducer, whatever comes before it.

#include <algorithm>
#include <span>

#include "sluice/detail/launchers.hpp"
#include "sluice/flow/signal.hpp"
#include "sluice/kernels/reducers.hpp"
#include "sluice/kernels/tuning.hpp"

namespace sluice::detail {

/// Whether a reducer's total is one of its values.
template <class Reducer>
inline constexpr bool picks_a_value = false;
template <class T>
inline constexpr bool picks_a_value<minimum<T>> = std::is_arithmetic_v<T>;
template <class T>
inline constexpr bool picks_a_value<maximum<T>> = std::is_arithmetic_v<T>;
template <class T, bool Greatest>
inline constexpr bool picks_a_value<extreme_or_nan<T, Greatest>> = true;

/// Whether the order of its values changes only the rounding, or which zero it picks.
template <class Reducer>
inline constexpr bool commutes = picks_a_value<Reducer>;
template <class T, class Result>
inline constexpr bool commutes<sum<T, Result>> = true;
template <class T, class Result>
inline constexpr bool commutes<mean<T, Result>> = true;
template <class T>
inline constexpr bool commutes<value_count<T>> = true;

/// The index of the first value that equals `wanted`, or `count`.
template <class T>
std::size_t first_equal(const T* values, std::size_t count, T wanted) {
  // As wide as a value, so that they share the lanes of a vector.
  using place = std::conditional_t<sizeof(T) < 4, std::conditional_t<sizeof(T) == 1, std::uint8_t, std::uint16_t>,
                                   std::conditional_t<sizeof(T) == 4, int, long>>;
  constexpr std::size_t together = std::min<std::size_t>(256 / sizeof(T), 128);
  std::size_t at = 0;
  for (; at + together < count; at += together) {
    place found = 0;
    for (std::size_t each = 0; each < together; ++each) found |= values[at + each] == wanted ? 1 : 0;
    if (found != 0) break;
  }
  const auto left = static_cast<place>(std::min(together, count - at));
  place first = left;
  values += at;
  for (place each = 0; each < left; ++each) {
    const place own = values[each] == wanted ? each : left;
    first = own < first ? own : first;
  }
  return at + first;
}

template <class Reducer>
inline constexpr std::size_t lanes_of = cpu_fold_tuning::lanes_bytes / sizeof(accumulator_t<Reducer>);

/// Halves the lanes for as long as they stay whole rows, and returns how many are left. Each step has a size that the
/// compiler knows.
template <std::size_t Lanes, class Reducer>
std::size_t join_lanes(const Reducer& reducer, accumulator_t<Reducer>* own, std::size_t width) {
  if constexpr (Lanes % 2 == 0) {
    if (width != 1 && Lanes / 2 % width != 0) return Lanes;
    SLUICE_UNROLL_BY(1)
    for (std::size_t lane = 0; lane < Lanes / 2; ++lane) own[lane] = reducer.combine(own[lane], own[lane + Lanes / 2]);
    return join_lanes<Lanes / 2>(reducer, own, width);
  }
  return Lanes;
}

/// For a reducer that commutes: folds consecutive rows of `width` values, which divides its lanes, onto as many totals.
template <class Reducer, class T>
void fold_in_lanes(const Reducer& reducer, accumulator_t<Reducer>* totals, const T* values, std::size_t count,
                   std::size_t width) {
  constexpr std::size_t lanes = lanes_of<Reducer>;
  const T* const rest = values + count / lanes * lanes;
  accumulator_t<Reducer> own[lanes];
  for (auto& each : own) each = reducer.identity();
  for (const T* row = values; row != rest; row += lanes) {
    SLUICE_UNROLL_BY(1)
    for (std::size_t lane = 0; lane < lanes; ++lane) own[lane] = folded(reducer, own[lane], row[lane]);
  }
  if (picks_a_value<Reducer> && rest != values && count % lanes != 0) {
    // It does no harm to meet a value twice, and a whole row needs no loop for a remainder.
    SLUICE_UNROLL_BY(1)
    for (std::size_t lane = 0; lane < lanes; ++lane)
      own[lane] = folded(reducer, own[lane], values[count - lanes + lane]);
  } else {
    for (std::size_t lane = 0; lane < count % lanes; ++lane) own[lane] = folded(reducer, own[lane], rest[lane]);
  }
  const std::size_t left = join_lanes<lanes>(reducer, own, width);
  for (std::size_t column = 0; column < width; ++column) {
    accumulator_t<Reducer> total = own[column];
    for (std::size_t lane = column + width; lane < left; lane += width) total = reducer.combine(total, own[lane]);
    if constexpr (picks_a_value<Reducer> && std::is_floating_point_v<T>) {
      if (std::size_t at = column; total == 0 && totals[column] != 0) {
        while (values[at] != 0 && at + width < count) at += width;
        total = values[at] == 0 ? static_cast<accumulator_t<Reducer>>(values[at]) : total;
      }
    }
    totals[column] = reducer.combine(totals[column], total);
  }
}

/// With a count beside each sum, the lanes would not be vectors.
template <class T, class Result>
  requires std::is_arithmetic_v<T>
void fold_in_lanes(const mean<T, Result>& reducer, typename mean<T, Result>::total* totals, const T* values,
                   std::size_t count, std::size_t width) {
  double sums[lanes_of<mean<T, Result>>] = {};
  fold_in_lanes(sum<double>{}, sums, values, count, width);
  const std::size_t rows = count / width;
  for (std::size_t column = 0; column < width; ++column) {
    totals[column] = reducer.combine(totals[column], {sums[column], static_cast<double>(rows)});
  }
}

/// A NaN as the identity takes two more instructions for each value, so it is needed only if no value beat an infinity.
template <class T, bool Greatest>
void fold_in_lanes(const extreme_or_nan<T, Greatest>& reducer, T* totals, const T* values, std::size_t count,
                   std::size_t width) {
  const std::conditional_t<Greatest, maximum<T>, minimum<T>> plain;
  T best[lanes_of<maximum<T>>];
  std::fill_n(best, width, plain.identity());
  fold_in_lanes(plain, best, values, count, width);
  for (std::size_t column = 0; column < width; ++column) {
    const bool is_unbeaten = best[column] == plain.identity();
    if (is_unbeaten) best[column] = reducer.identity();
    for (std::size_t at = column; is_unbeaten && at < count; at += width)
      best[column] = reducer.combine(best[column], values[at]);
    totals[column] = reducer.combine(totals[column], best[column]);
  }
}

/// Adds consecutive values to the total of `argmax`, `argmin` or `top_k`.
template <class T, std::size_t K, bool Greatest>
void add_extremes(const extremes<T, K, Greatest>& reducer, typename extremes<T, K, Greatest>::total& all,
                  const T* values, std::size_t count) {
  indexed<T>* const places = all.best.places;
  const auto add = [&](std::size_t index) {
    const T value = values[index];
    if (!reducer.beats(value, places[K - 1]) || is_nan(value)) return;
    std::size_t place = K - 1;
    for (; place != 0 && reducer.beats(value, places[place - 1]); --place) places[place] = places[place - 1];
    places[place] = {all.count + index, value};
  };
  if constexpr (K == 1 && std::is_arithmetic_v<T> && sizeof(T) <= 8) {
    if (count >= lanes_of<maximum<T>>) {
      const std::conditional_t<Greatest, maximum<T>, minimum<T>> plain;
      T best = plain.identity();
      fold_in_lanes(plain, &best, values, count, 1);
      const std::size_t index = reducer.beats(best, places[0]) ? first_equal(values, count, best) : count;
      if (index != count) add(index);
      all.count += count;
      return;
    }
  }
  for (std::size_t index = 0; index < count; ++index) add(index);
  all.count += count;
}

/// Folds `count` values, which lie `step` apart, onto `total`.
template <class Reducer, class T>
accumulator_t<Reducer> fold_column(const Reducer& reducer, accumulator_t<Reducer> total, const T* values,
                                   std::size_t count, std::size_t step) {
  using cpu_fold_tuning::chains;
  constexpr bool lifts_all = requires { reducer.lift_all(std::span<const T>()); };
  std::size_t done = 0;
  if (count >= 4 * chains) {
    if constexpr (lifts_all || requires { add_extremes(reducer, total, values, count); }) {
      pack<T, values_in<T, cpu_fold_tuning::block_bytes>> together;
      for (std::size_t at = 0; step != 1 && at < count; ++at) together[at] = values[at * step];
      const T* const consecutive = step == 1 ? values : together.values;
      if constexpr (lifts_all) {
        total = reducer.combine(total, reducer.lift_all(std::span<const T>(consecutive, count)));
      } else {
        add_extremes(reducer, total, consecutive, count);
      }
      return total;
    } else if constexpr (sizeof total <= 32) {
      const std::size_t length = count / chains;
      pack<accumulator_t<Reducer>, chains> chain;
      for (std::size_t each = 0; each < chains; ++each) chain[each] = reducer.identity();
      for (std::size_t at = 0; at < length; ++at) {
        for (std::size_t each = 0; each < chains; ++each) {
          chain[each] = folded(reducer, chain[each], values[(each * length + at) * step]);
        }
      }
      for (std::size_t each = 0; each < chains; ++each) total = reducer.combine(total, chain[each]);
      done = length * chains;
    }
  }
  for (; done < count; ++done) total = folded(reducer, total, values[done * step]);
  return total;
}

/// Folds rows of `width` values, which start `step` apart, onto as many totals.
template <class Reducer, class T>
void fold_block(const Reducer& reducer, accumulator_t<Reducer>* __restrict totals, const T* values, std::size_t rows,
                std::size_t width, std::size_t step) {
  using cpu_fold_tuning::rows_at_once;
  if constexpr (commutes<Reducer>) {
    if (rows * width >= 2 * lanes_of<Reducer> && width == step && 2 * width <= lanes_of<Reducer> &&
        lanes_of<Reducer> % width == 0) {
      return fold_in_lanes(reducer, totals, values, rows * width, width);
    }
  }
  if (width < cpu_fold_tuning::wide_columns) {
    for (std::size_t at = 0; at < width; ++at) totals[at] = fold_column(reducer, totals[at], values + at, rows, step);
    return;
  }
  for (; rows >= rows_at_once; rows -= rows_at_once, values += rows_at_once * step) {
    for (std::size_t at = 0; at < width; ++at) {
      accumulator_t<Reducer> total = totals[at];
      for (std::size_t row = 0; row < rows_at_once; ++row) total = folded(reducer, total, values[row * step + at]);
      totals[at] = total;
    }
  }
  for (; rows != 0; --rows, values += step) {
    for (std::size_t at = 0; at < width; ++at) totals[at] = folded(reducer, totals[at], values[at]);
  }
}

/// The members of a `reducer_code`. Each copies the reducer, so that the compiler knows that no store changes it.
template <class Reducer, class T>
struct reducer_loops {
  using total = accumulator_t<Reducer>;
  using result = result_t<Reducer>;

  static const Reducer& own(const void* reducer) { return *static_cast<const Reducer*>(reducer); }

  static void combine(const void* given, const void* earlier, const void* later, std::size_t count, void* to) {
    const Reducer reducer = own(given);
    for (std::size_t at = 0; at < count; ++at) {
      static_cast<total*>(to)[at] =
          reducer.combine(static_cast<const total*>(earlier)[at], static_cast<const total*>(later)[at]);
    }
  }

  static void finish(const void* given, const void* totals, std::size_t count, void* results) {
    const Reducer reducer = own(given);
    for (std::size_t at = 0; at < count; ++at) {
      static_cast<result*>(results)[at] = reducer.finish(static_cast<const total*>(totals)[at]);
    }
  }

  static void add_absent(const void* given, std::uint64_t items, std::size_t count, void* totals) {
    for (total& each : std::span(static_cast<total*>(totals), count)) each = with_absent(own(given), each, items);
  }

  static void fold(const void* given, value_rows group, std::size_t groups, void* totals) {
    vectorised([=] {
      const Reducer reducer = own(given);
      for (std::size_t each = 0; each < groups; ++each) {
        fold_block(reducer, static_cast<total*>(totals) + each * group.width,
                   static_cast<const T*>(group.values) + each * group.rows * group.step, group.rows, group.width,
                   group.step);
      }
    });
  }

  static void scan(const void* given, value_rows block, void* its_totals, void* its_out, std::size_t out_step) {
    vectorised([=] {
      const Reducer reducer = own(given);
      const auto [its_values, rows, width, step] = block;
      const T* const values = static_cast<const T*>(its_values);
      total* __restrict const totals = static_cast<total*>(its_totals);
      result* __restrict const out = static_cast<result*>(its_out);
      if (width >= cpu_fold_tuning::wide_columns) {
        for (std::size_t row = 0; row < rows; ++row) {
          for (std::size_t at = 0; at < width; ++at) {
            total next = folded(reducer, totals[at], values[row * step + at]);
            totals[at] = next;
            out[row * out_step + at] = reducer.finish(next);
          }
        }
        return;
      }
      for (std::size_t column = 0; column < width; ++column) {
        total so_far = totals[column];
        for (std::size_t row = 0; row < rows; ++row) {
          so_far = folded(reducer, so_far, values[row * step + column]);
          out[row * out_step + column] = reducer.finish(so_far);
        }
        totals[column] = so_far;
      }
    });
  }

  static reducer_code common(const Reducer& reducer) {
    static_assert(std::is_trivially_copyable_v<total>, "sluice: a reducer's accumulator must be trivially copyable");
    const total identity = reducer.identity();
    reducer_code code{erased_object::of(reducer),        digest_of(reducer), port_with_dims<result>({}),
                      bytes_of(std::span(&identity, 1)), alignof(total),     combine};
    if constexpr (counts_absent<Reducer>) code.add_absent = add_absent;
    return code;
  }
  static reducer_code for_reduction(const Reducer& reducer) {
    reducer_code code = common(reducer);
    code.fold = fold;
    code.takes_long_rows = picks_a_value<Reducer> || requires(total all) { add_extremes(reducer, all, {}, 0); };
    code.finish = finish;
    return code;
  }
  static reducer_code for_scan(const Reducer& reducer) {
    reducer_code code = for_reduction(reducer);
    code.scan = scan;
    return code;
  }
};

}  // namespace sluice::detail
