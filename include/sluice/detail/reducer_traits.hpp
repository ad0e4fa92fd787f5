#pragma once

// What stages ask of a reducer, and what they say when it does not fit.

#include <concepts>
#include <limits>

#include "sluice/detail/mistakes.hpp"
#include "sluice/flow/reducers.hpp"

namespace sluice::detail {

template <class Reducer>
concept is_reducer = requires(const Reducer& reducer) {
  reducer.finish(reducer.identity());
  { reducer.combine(reducer.identity(), reducer.identity()) } -> std::convertible_to<accumulator_t<Reducer>>;
};

template <class Reducer, class T>
concept reducer_of = is_reducer<Reducer> && requires(const Reducer& reducer, const T& value) {
  { reducer.lift(value) } -> std::convertible_to<accumulator_t<Reducer>>;
};

template <class Predicate, class T>
concept predicate_of = requires(const Predicate& predicate, const T& value) { static_cast<bool>(predicate(value)); };

// These are macros because nvcc goes on to further errors unless the assertion is in the function that the user called.
#define SLUICE_DETAIL_REQUIRE_REDUCER(Reducer, T)                                                       \
  static_assert(::sluice::detail::is_reducer<Reducer>,                                                  \
                "sluice: a reducer needs the const members identity(), lift(value), combine(a, b) and " \
                "finish(total); monoid{identity, operation} makes one from an operator");               \
  static_assert(!::sluice::detail::is_reducer<Reducer> || ::sluice::detail::reducer_of<Reducer, T>,     \
                "sluice: the reducer's lift does not take this signal's values, or does not give its accumulator")

#define SLUICE_DETAIL_REQUIRE_PREDICATE(Predicate, T)         \
  static_assert(::sluice::detail::predicate_of<Predicate, T>, \
                "sluice: a predicate is called, as const, with one of the signal's values, and gives a bool")

template <class Reducer, class T>
struct meant_total {
  using type = T;
};
template <is_reducer Reducer, class T>
struct meant_total<Reducer, T> {
  using type = result_t<Reducer>;
};

/// The reducer's result, or the likeliest one if it is no reducer.
template <class Reducer, class T>
using meant_total_t = typename meant_total<Reducer, T>::type;

/// Whether some values of `From` lose more than rounding as a `To`, or a float's precision. Integers become floats and
/// 64-bit integers in ordinary use.
template <class From, class To>
constexpr bool narrows() {
  if constexpr (!std::is_arithmetic_v<From> || !std::is_arithmetic_v<To>) {
    return false;
  } else if constexpr (std::is_floating_point_v<From>) {
    return std::is_integral_v<To> || sizeof(To) < sizeof(From);
  } else {
    return std::is_integral_v<To> && sizeof(To) < 8 &&
           (std::numeric_limits<To>::digits < std::numeric_limits<From>::digits ||
            (std::is_signed_v<From> && std::is_unsigned_v<To>));
  }
}

template <class Lifted, class Reducer, class Value>
real_t<std::remove_cvref_t<Value>> lift_parameter(Lifted (Reducer::*)(Value) const);

/// A `lift` that is a template or has overloads chooses for itself.
template <class Reducer, class T>
concept narrows_input = narrows<real_t<T>, decltype(lift_parameter(&Reducer::lift))>();

/// A stage's last, defaulted parameter. It is constructed in the caller's code, so the warning points there, and shows
/// even where sluice's headers are system headers.
template <class Reducer, class T>
struct input_check {};

template <class Reducer, class T>
  requires narrows_input<Reducer, T>
struct input_check<Reducer, T> {
  [[deprecated(
      "sluice: this reducer narrows the signal's values; give it their type, or cast the signal "
      "first")]] input_check() {}  // NOLINT(modernize-use-equals-default)
};

}  // namespace sluice::detail
