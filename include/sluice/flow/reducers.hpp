#pragma once

// A reducer tells `reduce`, `scan` and `runs` what to accumulate. It has four const SLUICE_FN members:
//
//   A identity()         the accumulator of no values
//   A lift(T value)      the accumulator of one
//   A combine(A, A)      of the earlier and the later together; associative, but it need not commute
//   R finish(A)          the result
//
// `reduce` of one channel on the CPU calls `A lift_all(std::span<const T>)` if there is one, so that it can vectorise.

#include <cstdint>
#include <limits>

#include "sluice/flow/complex.hpp"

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
using accumulator_t = decltype(std::declval<const Reducer&>().identity());

template <class Reducer>
using result_t = decltype(std::declval<const Reducer&>().finish(std::declval<accumulator_t<Reducer>>()));

template <class T>
inline constexpr T highest =
    std::numeric_limits<T>::has_infinity ? std::numeric_limits<T>::infinity() : std::numeric_limits<T>::max();
template <class T>
inline constexpr T lowest =
    std::numeric_limits<T>::has_infinity ? -std::numeric_limits<T>::infinity() : std::numeric_limits<T>::lowest();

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

}  // namespace sluice
