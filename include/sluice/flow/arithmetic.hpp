#pragma once

// The operators + - * / on signals. Each rounds once, as NumPy does, however they fuse. Integers wrap, an integer
// divided by zero is zero, and a plain number takes the signal's type unless that would lose its fraction.
// An integer that does not fit that type is refused.

#include "sluice/flow/expression.hpp"

namespace sluice {
namespace detail {

template <class A, class B>
struct common_number {
  using real = std::common_type_t<real_t<A>, real_t<B>>;
  using type = std::conditional_t<is_complex<A> || is_complex<B>, complex<real>, real>;
};

template <class To, class From>
SLUICE_FN To convert(From value) {
  if constexpr (is_complex<To> && !is_complex<From>) {
    return To(static_cast<real_t<To>>(value));
  } else {
    return number_as<To>(value);
  }
}

template <class To>
struct conversion {
  template <class From>
  SLUICE_FN To operator()(From value) const {
    return convert<To>(value);
  }
};

template <char Symbol>
struct arithmetic {
  template <class T>
  SLUICE_FN static T integers(T a, T b) {
    using wide = std::make_unsigned_t<decltype(a + b)>;
    const auto x = static_cast<wide>(+a);
    const auto y = static_cast<wide>(+b);
    if constexpr (Symbol == '/') {
      if (b == 0) return 0;
      return std::is_signed_v<T> && b == static_cast<T>(-1) ? static_cast<T>(0 - x) : static_cast<T>(a / b);
    } else {
      return static_cast<T>(Symbol == '+' ? x + y : Symbol == '-' ? x - y : x * y);
    }
  }

  template <class T>
  SLUICE_FN static T reals(T a, T b) {
    if constexpr (std::is_integral_v<T>) {
      return integers(a, b);
    } else {
      return Symbol == '+' ? a + b : Symbol == '-' ? a - b : Symbol == '*' ? rounded_product(a, b) : a / b;
    }
  }

  template <class A, class B>
  SLUICE_FN auto operator()(A left, B right) const {
    using T = typename common_number<A, B>::type;
    const T a = convert<T>(left);
    const T b = convert<T>(right);
    if constexpr (!is_complex<T>) {
      return reals(a, b);
    } else if constexpr (Symbol == '+' || Symbol == '-') {
      return T(reals(a.re, b.re), reals(a.im, b.im));
    } else if constexpr (!is_complex<B>) {
      return T(reals(a.re, b.re), reals(a.im, b.re));
    } else if constexpr (Symbol == '/') {
      return a / b;
    } else {
      return T(arithmetic<'-'>::reals(reals(a.re, b.re), reals(a.im, b.im)),
               arithmetic<'+'>::reals(reals(a.re, b.im), reals(a.im, b.re)));
    }
  }
};

template <class X>
concept number = std::is_arithmetic_v<X> || is_complex<X>;

template <class A, class B>
concept arithmetic_operands =
    (term<A> && (term<B> || number<B> || plain_array<B>)) || ((number<A> || plain_array<A>) && term<B>);

template <class X>
struct operand_value {
  using type = X;
};
template <term X>
struct operand_value<X> {
  using type = typename evaluator_for<X>::value_type;
};

template <class T>
concept is_span = std::is_same_v<T, device_span<const std::remove_cvref_t<decltype(std::declval<T>()[0])>>>;

std::string number_formula(double value);

inline namespace SLUICE_COMPILER {

template <class Other, class X>
auto as_term(const X& operand) {
  if constexpr (number<X>) {
    using partner = real_t<typename decltype(as_expression(std::declval<Other>()))::value_type>;
    using real = std::conditional_t<std::is_floating_point_v<partner> || std::is_integral_v<X>, partner, real_t<X>>;
    if constexpr (is_complex<X>) {
      const complex<real> value(operand);
      return expression<literal_leaf<complex<real>>>{{{}, value}, digest_of(value), "complex"};
    } else {
      const std::string formula = number_formula(static_cast<double>(operand));
      const auto value = static_cast<real>(operand);
      if constexpr (std::is_integral_v<real>) {
        if (std::cmp_not_equal(+value, +operand)) {
          throw usage_error("the number " + formula +
                            " does not fit the signal's type; cast the signal to a wider one");
        }
      }
      return expression<literal_leaf<real>>{{{}, value}, digest_of(value), formula};
    }
  } else {
    return as_expression(operand);
  }
}

template <char Symbol, class A, class B>
auto combine_terms(const A& a, const B& b) {
  using left_value = typename operand_value<A>::type;
  using right_value = typename operand_value<B>::type;
  constexpr bool has_array = plain_array<A> || plain_array<B> || is_span<left_value> || is_span<right_value>;
  constexpr bool divides_samples =
      Symbol == '/' && integer_complex<right_value> && std::is_integral_v<real_t<left_value>>;
  static_assert(!has_array, "sluice: an array joins arithmetic as table(values, dims{...})");
  static_assert(!divides_samples, "sluice: cast integer IQ samples to floating point before dividing by them");
  if constexpr (has_array || divides_samples) {
    return stand_in<first_value_t<A, B>>();
  } else {
    const auto left = as_term<B>(a);
    const auto right = as_term<A>(b);
    const char between[] = {' ', Symbol, ' ', 0};
    return fuse(join_formulas("(", {left.formula, right.formula}, between, ")"), arithmetic<Symbol>{}, left, right);
  }
}

}  // namespace SLUICE_COMPILER
}  // namespace detail

inline namespace SLUICE_COMPILER {

template <class A, class B>
  requires detail::arithmetic_operands<A, B>
auto operator+(const A& a, const B& b) {
  return detail::combine_terms<'+'>(a, b);
}

template <class A, class B>
  requires detail::arithmetic_operands<A, B>
auto operator-(const A& a, const B& b) {
  return detail::combine_terms<'-'>(a, b);
}

template <class A, class B>
  requires detail::arithmetic_operands<A, B>
auto operator*(const A& a, const B& b) {
  return detail::combine_terms<'*'>(a, b);
}

template <class A, class B>
  requires detail::arithmetic_operands<A, B>
auto operator/(const A& a, const B& b) {
  return detail::combine_terms<'/'>(a, b);
}

template <detail::term X>
auto operator-(const X& x) {
  return detail::combine_terms<'*'>(x, static_cast<detail::real_t<typename X::value_type>>(-1));
}

/// Converts each value, as `static_cast` does. It fuses like any map.
template <class To, detail::term X>
auto cast(const X& x) {
  const auto from = detail::as_expression(x);
  return detail::fuse(from.formula, detail::conversion<detail::device_t<To>>{}, from);
}

}  // namespace SLUICE_COMPILER
}  // namespace sluice
