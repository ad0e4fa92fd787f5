#pragma once

// A reducer tells reductions, scans, keyed stages and `runs` what to accumulate. It has four const SLUICE_FN members:
//
//   A identity()         the accumulator of no values
//   A lift(T value)      the accumulator of one
//   A combine(A, A)      of the earlier and the later together; associative, but it need not commute
//   R finish(A)          the result
//
// The CPU calls `A lift_all(std::span<const T>)`, if there is one, for consecutive values of one channel. It is
// compiled for the CPU's widest vectors. Absent items are left out. A reducer that counts places has
// `A lift_absent(std::uint64_t count)` for them, the accumulator of so many.

#include "sluice/kernels/complex.hpp"

namespace sluice {
namespace detail {

/// What sums of T are kept in: 64 bits, real or complex.
template <class T>
using wide_t =
    std::conditional_t<is_complex<T>, complex<double>,
                       std::conditional_t<std::is_floating_point_v<T>, double,
                                          std::conditional_t<std::is_signed_v<T>, std::int64_t, std::uint64_t>>>;

template <class T>
using floating_t = std::conditional_t<is_complex<T>, complex<double>, double>;

template <class Reducer>
using accumulator_t = decltype(declared<const Reducer&>().identity());

template <class Reducer>
using result_t = decltype(declared<const Reducer&>().finish(declared<accumulator_t<Reducer>>()));

template <class T>
inline constexpr T highest =
    std::numeric_limits<T>::has_infinity ? std::numeric_limits<T>::infinity() : std::numeric_limits<T>::max();
template <class T>
inline constexpr T lowest =
    std::numeric_limits<T>::has_infinity ? -std::numeric_limits<T>::infinity() : std::numeric_limits<T>::lowest();

template <class T>
SLUICE_FN bool is_nan([[maybe_unused]] const T& value) {
  if constexpr (std::is_floating_point_v<real_t<T>>) {
    return !(value == value);  // NOLINT(misc-redundant-expression)
  } else {
    return false;
  }
}

}  // namespace detail

/// The reducer of an associative `SLUICE_FN` operator and its identity.
template <class T, class Operator>
struct monoid {
  T neutral;
  Operator operation;

  SLUICE_FN T identity() const { return neutral; }
  SLUICE_FN T lift(const T& value) const { return value; }
  SLUICE_FN T combine(const T& earlier, const T& later) const { return operation(earlier, later); }
  SLUICE_FN T finish(const T& total) const { return total; }
};

template <class T, class Operator>
monoid(T, Operator) -> monoid<T, Operator>;

/// Adds in 64 bits, and rounds to `Result` at the end. Integers wrap.
template <class T, class Result = detail::wide_t<T>>
struct sum {
  using total = std::conditional_t<std::is_integral_v<T>, std::uint64_t, detail::wide_t<T>>;

  SLUICE_FN total identity() const { return {}; }
  SLUICE_FN total lift(T value) const { return static_cast<total>(value); }
  SLUICE_FN total combine(total earlier, total later) const { return earlier + later; }
  SLUICE_FN Result finish(total all) const { return static_cast<Result>(static_cast<detail::wide_t<T>>(all)); }
};

/// The mean of no values is NaN.
template <class T, class Result = detail::floating_t<T>>
struct mean {
  struct total {
    detail::floating_t<T> sum;
    double count;
  };

  SLUICE_FN total identity() const { return {}; }
  SLUICE_FN total lift(T value) const { return {static_cast<detail::floating_t<T>>(value), 1}; }
  SLUICE_FN total combine(total earlier, total later) const {
    return {earlier.sum + later.sum, earlier.count + later.count};
  }
  SLUICE_FN Result finish(total all) const { return static_cast<Result>(all.sum / all.count); }
};

namespace detail {

/// Sums how far the values lie from one of them, so a large offset costs no precision, and only `finish` divides.
template <class T, class Result>
struct spread {
  using number = floating_t<T>;
  struct total {
    number origin;
    number sum;  ///< Of the values less `origin`.
    double squares;
    double count;
  };

  std::uint32_t ddof;
  std::uint32_t takes_root;

  SLUICE_FN total identity() const { return {}; }
  SLUICE_FN total lift(T value) const { return {static_cast<number>(value), {}, 0, 1}; }
  /// Of two origins it keeps the one nearer to the mean, so an outlier does not stay the origin for long.
  SLUICE_FN total combine(const total& earlier, const total& later) const {
    if (later.count <= 1 && earlier.count != 0) return joined(earlier, later);
    const total about_later = joined(later, earlier);
    if (earlier.count <= 1) return about_later;
    const total about_earlier = joined(earlier, later);
    return about_later.squares < about_earlier.squares ? about_later : about_earlier;
  }
  SLUICE_FN Result finish(const total& all) const {
    const double nan_if_infinite = dot(all.origin * 0.0, all.sum);
    const double excess = all.squares * all.count - dot(all.sum, all.sum) + nan_if_infinite;
    if (all.count <= ddof) return std::numeric_limits<Result>::quiet_NaN();
    const double mean_square = (excess < 0 ? 0 : excess) / (all.count * (all.count - ddof));
    return static_cast<Result>(takes_root != 0 ? ::sqrt(mean_square) : mean_square);
  }

  template <class Values>
    requires std::is_same_v<typename Values::value_type, T>
  [[nodiscard]] total lift_all(const Values& values) const {
    constexpr std::size_t lanes = 16;
    const std::size_t whole = values.size() / lanes * lanes;
    total all{static_cast<number>(values[0]), {}, 0, static_cast<double>(whole)};
    number sums[lanes] = {};
    double squares[lanes] = {};
    for (std::size_t first = 0; first < whole; first += lanes) {
      SLUICE_UNROLL_BY(1)
      for (std::size_t lane = 0; lane < lanes; ++lane) {
        const number distance = static_cast<number>(values[first + lane]) - all.origin;
        sums[lane] += distance;
        squares[lane] += dot(distance, distance);
      }
    }
    for (std::size_t lane = 0; lane < lanes; ++lane) all.sum += sums[lane], all.squares += squares[lane];
    for (std::size_t at = whole; at < values.size(); ++at) all = joined(all, lift(values[at]));
    return all;
  }

  SLUICE_FN static double dot(double a, double b) { return a * b; }
  SLUICE_FN static double dot(complex<double> a, complex<double> b) { return a.re * b.re + a.im * b.im; }
  SLUICE_FN static total joined(const total& kept, const total& other) {
    const number step = other.origin - kept.origin;
    const number moved = other.sum + step * other.count;
    return {kept.origin, kept.sum + moved, kept.squares + (other.squares + dot(step, other.sum + moved)),
            kept.count + other.count};
  }
};

/// The first or the last value that is no NaN.
template <class T>
struct end_value {
  struct total {
    T value;
    std::conditional_t<(alignof(T) > 4), std::uint64_t, std::uint32_t> is_set;
  };

  std::uint32_t takes_last;

  SLUICE_FN total identity() const { return {}; }
  SLUICE_FN total lift(const T& value) const { return {value, is_nan(value) ? 0U : 1U}; }
  SLUICE_FN total combine(const total& earlier, const total& later) const {
    return (takes_last != 0 ? later.is_set != 0 : earlier.is_set == 0) ? later : earlier;
  }
  SLUICE_FN T finish(const total& all) const {
    if constexpr (std::is_floating_point_v<real_t<T>>) {
      if (all.is_set == 0) return std::numeric_limits<real_t<T>>::quiet_NaN();
    }
    return all.value;
  }
};

}  // namespace detail

/// The mean square of the distance from the mean, as NumPy's `var` gives it: the divisor is the count less `ddof`.
template <class T, class Result = double>
struct variance : detail::spread<T, Result> {
  SLUICE_FN explicit variance(std::uint32_t its_ddof = 0) : detail::spread<T, Result>{its_ddof, 0} {}
};

/// Its square root.
template <class T, class Result = double>
struct standard_deviation : detail::spread<T, Result> {
  SLUICE_FN explicit standard_deviation(std::uint32_t its_ddof = 0) : detail::spread<T, Result>{its_ddof, 1} {}
};

/// NaNs are passed over. With no value it is NaN, or zero for a type that has none.
template <class T>
struct first_value : detail::end_value<T> {
  SLUICE_FN first_value() : detail::end_value<T>{0} {}
};

/// The same for the last.
template <class T>
struct last_value : detail::end_value<T> {
  SLUICE_FN last_value() : detail::end_value<T>{1} {}
};

/// How many values are no NaN.
template <class T>
struct value_count {
  SLUICE_FN std::uint64_t identity() const { return 0; }
  SLUICE_FN std::uint64_t lift(const T& value) const { return detail::is_nan(value) ? 0 : 1; }
  SLUICE_FN std::uint64_t combine(std::uint64_t earlier, std::uint64_t later) const { return earlier + later; }
  SLUICE_FN std::uint64_t finish(std::uint64_t all) const { return all; }
};

/// NaNs are passed over.
template <class T>
struct minimum {
  SLUICE_FN T identity() const { return detail::highest<T>; }
  SLUICE_FN T lift(T value) const { return combine(identity(), value); }
  SLUICE_FN T combine(T earlier, T later) const { return later < earlier ? later : earlier; }
  SLUICE_FN T finish(T least) const { return least; }
};

/// NaNs are passed over.
template <class T>
struct maximum {
  SLUICE_FN T identity() const { return detail::lowest<T>; }
  SLUICE_FN T lift(T value) const { return combine(identity(), value); }
  SLUICE_FN T combine(T earlier, T later) const { return later > earlier ? later : earlier; }
  SLUICE_FN T finish(T most) const { return most; }
};

/// A value, and how many came before it among those that were reduced or were absent.
template <class T>
struct indexed {
  static constexpr std::uint64_t none = ~std::uint64_t{0};  ///< The index if there were no values, or only NaNs.

  std::uint64_t index = none;
  T value{};

  bool operator==(const indexed&) const = default;
};

/// What `top_k` gives: up to K values, the greatest first.
template <class T, std::size_t K>
struct ranking {
  indexed<T> places[K];  ///< Those that no value took have the index `none`.

  [[nodiscard]] SLUICE_FN std::size_t size() const {
    std::size_t taken = K;
    while (taken != 0 && places[taken - 1].index == indexed<T>::none) --taken;
    return taken;
  }
  SLUICE_FN const indexed<T>& operator[](std::size_t place) const { return places[place]; }
  [[nodiscard]] SLUICE_FN const indexed<T>* begin() const { return places; }
  [[nodiscard]] SLUICE_FN const indexed<T>* end() const { return places + size(); }

  bool operator==(const ranking&) const = default;
};

namespace detail {

/// The K greatest or least values. A total knows its number of values, which shifts the indices of those after it.
template <class T, std::size_t K, bool Greatest>
struct extremes {
  struct total {
    ranking<T, K> best;
    std::uint64_t count = 0;
  };

  SLUICE_FN total identity() const { return {}; }
  SLUICE_FN total lift(T value) const {
    total one{{}, 1};
    if (!is_nan(value)) one.best.places[0] = {0, value};
    return one;
  }
  SLUICE_FN total lift_absent(std::uint64_t count) const { return {{}, count}; }
  SLUICE_FN total combine(const total& earlier, const total& later) const {
    total all{{}, earlier.count + later.count};
    SLUICE_DETAIL_KEEP_LOOP
    for (std::size_t place = 0, taken = 0; place < K; ++place) {
      const indexed<T> holder = earlier.best[place - taken];
      const indexed<T> rival = later.best[taken];
      const bool wins = rival.index != indexed<T>::none && beats(rival.value, holder);
      all.best.places[place] = wins ? indexed<T>{earlier.count + rival.index, rival.value} : holder;
      taken += wins ? 1 : 0;
    }
    return all;
  }

  SLUICE_FN static bool beats(const T& value, const indexed<T>& holder) {
    return holder.index == indexed<T>::none || (Greatest ? holder.value < value : value < holder.value);
  }
};

}  // namespace detail

/// The greatest value and its index. The first of equal values wins, and NaNs are passed over.
template <class T>
struct argmax : detail::extremes<T, 1, true> {
  SLUICE_FN indexed<T> finish(const typename argmax::total& all) const { return all.best[0]; }
};

/// The same for the least.
template <class T>
struct argmin : detail::extremes<T, 1, false> {
  SLUICE_FN indexed<T> finish(const typename argmin::total& all) const { return all.best[0]; }
};

/// The same for the K greatest.
template <class T, std::size_t K>
struct top_k : detail::extremes<T, K, true> {
  static_assert(K >= 1 && K <= 128, "sluice: top_k keeps from 1 to 128 values");

  SLUICE_FN ranking<T, K> finish(const typename top_k::total& all) const { return all.best; }
};

/// For `scan`: the first-order filter `y[n] = gain * x[n] + feedback * y[n - 1]`, from rest.
template <class T>
struct one_pole {
  double gain = 1;
  double feedback = 0;

  /// A stretch of input maps the output before it to `scale * before + offset`.
  struct affine {
    detail::floating_t<T> offset;
    double scale;
  };

  SLUICE_FN affine identity() const { return {{}, 1}; }
  SLUICE_FN affine lift(T value) const { return {static_cast<detail::floating_t<T>>(value) * gain, feedback}; }
  SLUICE_FN affine combine(affine earlier, affine later) const {
    // A scale that has decayed this far becomes zero, and not a subnormal, with which a CPU is very slow.
    const double scale = earlier.scale * later.scale;
    return {earlier.offset * later.scale + later.offset, scale < 1e-140 && scale > -1e-140 ? 0 : scale};
  }
  SLUICE_FN T finish(affine all) const { return static_cast<T>(all.offset); }
};

namespace detail {

/// As `numpy.fmax` and `numpy.fmin` reduce: NaNs are passed over, and the result of nothing else is NaN.
template <class T, bool Greatest>
struct extreme_or_nan {
  static constexpr T nothing = std::numeric_limits<T>::quiet_NaN();

  SLUICE_FN T identity() const { return nothing; }
  SLUICE_FN T lift(T value) const { return value; }
  SLUICE_FN T combine(T earlier, T later) const {
    const T known = earlier == earlier ? earlier : later;  // NOLINT(misc-redundant-expression)
    return (Greatest ? later > known : later < known) ? later : known;
  }
  SLUICE_FN T finish(T best) const { return best; }
};

template <class Reducer, class T>
SLUICE_FN accumulator_t<Reducer> folded(const Reducer& reducer, const accumulator_t<Reducer>& total, const T& value) {
  accumulator_t<Reducer> lifted = reducer.lift(value);  // GCC would keep a const one in memory.
  return reducer.combine(total, lifted);
}

template <class Reducer>
concept counts_absent = requires(const Reducer& reducer) { reducer.lift_absent(std::uint64_t{1}); };

template <class Reducer>
SLUICE_FN accumulator_t<Reducer> with_absent([[maybe_unused]] const Reducer& reducer,
                                             const accumulator_t<Reducer>& total,
                                             [[maybe_unused]] std::uint64_t count) {
  if constexpr (counts_absent<Reducer>) {
    return reducer.combine(total, reducer.lift_absent(count));
  } else {
    return total;
  }
}

}  // namespace detail
}  // namespace sluice
