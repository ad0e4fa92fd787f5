#pragma once

// From a reducer's name and a type to the reducer itself.

#include <boost/core/demangle.hpp>

#include "jit/stages.hpp"
#include "sluice/detail/components.hpp"
#include "sluice/detail/reducer_code.hpp"

namespace sluice::jit {

/// A type's name in source for NVRTC, which sees the same headers.
template <class T>
std::string spelled() {
  return boost::core::demangle(typeid(T).name());
}

/// Which reducers a stage takes besides those that all take.
enum class extras : std::uint8_t { none, indices, one_pole };

/// Calls `use(reducer, T())`, which gives a `Result`.
template <class Result, extras Extras, class T, class Use>
Result with_reducer_of(const reducer_choice& choice, const Use& use) {
  using kind = reducer_choice::kind;
  constexpr bool is_floating = std::is_floating_point_v<detail::real_t<T>>;
  if constexpr (is_floating || std::is_same_v<T, std::int64_t>) {
    if (choice.what == kind::sum) return use(sum<T, T>(), T());
    if (choice.what == kind::first || choice.what == kind::last) {
      return use(detail::end_value<T>{choice.what == kind::last}, T());
    }
  }
  if constexpr (is_floating) {
    if (choice.what == kind::mean) return use(mean<T, T>(), T());
    if (choice.what == kind::var || choice.what == kind::std) {
      return use(detail::spread<T, detail::real_t<T>>{choice.ddof, choice.what == kind::std}, T());
    }
  }
  if constexpr (is_floating && Extras == extras::one_pole) {
    if (choice.what == kind::one_pole) return use(one_pole<T>{choice.gain, choice.feedback}, T());
  }
  if constexpr (std::is_floating_point_v<T>) {
    if (choice.what == kind::count) return use(value_count<T>(), T());
    if (choice.what == kind::min) return use(detail::extreme_or_nan<T, false>(), T());
    if (choice.what == kind::max) return use(detail::extreme_or_nan<T, true>(), T());
  } else if constexpr (std::is_integral_v<T>) {
    if (choice.what == kind::min) return use(minimum<T>(), T());
    if (choice.what == kind::max) return use(maximum<T>(), T());
  }
  if constexpr (std::is_arithmetic_v<T> && Extras == extras::indices) {
    if (choice.what == kind::argmin) return use(argmin<T>(), T());
    if (choice.what == kind::argmax) return use(argmax<T>(), T());
  }
  throw usage_error("this stage does not take that reducer for values of that type");
}

template <class Result, extras Extras, class Use>
Result with_reducer(const reducer_choice& choice, element_type type, const Use& use) {
  return detail::with_component(type, [&]<class T>(std::type_identity<T>) {
    if constexpr (std::is_floating_point_v<T>) {
      if (is_complex(type)) return with_reducer_of<Result, Extras, complex<T>>(choice, use);
    }
    return with_reducer_of<Result, Extras, T>(choice, use);
  });
}

/// A reducer's loops, and the names of its type and of its values'.
struct chosen_reducer {
  detail::reducer_code code;
  std::string type;
  std::string values;
};

}  // namespace sluice::jit
