#pragma once

// What keeps a type mistake to one error. A public function asserts what it needs, and when that fails it returns a
// signal of the likeliest type, so that the lines after it still compile.

#include "sluice/flow/signal.hpp"

namespace sluice::detail {

/// Only programs that do not compile call it.
template <class T>
signal<T> stand_in() {
  return signal<T>(wire{});
}

template <class... Operands>
struct first_value {
  using type = float;
};
template <class First, class... Others>
struct first_value<First, Others...> : first_value<Others...> {};
template <signal_like First, class... Others>
struct first_value<First, Others...> {
  using type = typename First::value_type;
};

template <class... Operands>
using first_value_t = typename first_value<Operands...>::type;

template <class Result, class F, class... Arguments>
Result result_of_member(Result (F::*)(Arguments...) const);
template <class Result, class F, class... Arguments>
Result result_of_member(Result (F::*)(Arguments...));

template <class F, class Otherwise>
struct meant_result {
  using type = Otherwise;
};
template <class F, class Otherwise>
  requires std::is_object_v<decltype(result_of_member(&F::operator()))>
struct meant_result<F, Otherwise> {
  using type = decltype(result_of_member(&F::operator()));
};

/// What a functor would give if it were called as its author meant.
template <class F, class... Operands>
using meant_result_t = typename meant_result<F, first_value_t<Operands...>>::type;

/// The function can be called, as const, and gives something that a signal can hold.
template <class F, class... Arguments>
concept gives_value =
    std::is_invocable_v<const F&, Arguments...> && !std::is_void_v<std::invoke_result_t<const F&, Arguments...>>;

/// An array that was not made a `table`.
template <class X>
concept plain_array = requires(const X& array) { std::span(array); };

}  // namespace sluice::detail
