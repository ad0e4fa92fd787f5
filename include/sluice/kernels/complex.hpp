#pragma once

#include "sluice/kernels/portable.hpp"

namespace sluice {

/// A complex number that works in kernels. Arrays of `std::complex<T>` can be given wherever it is expected.
/// With an integer `T` it is an IQ sample: arithmetic among those wraps, and with floating point it is floating point.
template <class T>
struct alignas(2 * sizeof(T)) complex {
  using value_type = T;

  T re = 0;
  T im = 0;

  complex() = default;
  SLUICE_FN constexpr complex(T real, T imaginary = 0) : re(real), im(imaginary) {}
  template <class U>
  SLUICE_FN constexpr explicit complex(complex<U> other) : re(static_cast<T>(other.re)), im(static_cast<T>(other.im)) {}

  [[nodiscard]] SLUICE_FN constexpr T real() const { return re; }
  [[nodiscard]] SLUICE_FN constexpr T imag() const { return im; }

  SLUICE_FN friend constexpr bool operator==(complex a, complex b) { return a.re == b.re && a.im == b.im; }
  SLUICE_FN friend constexpr complex operator-(complex a) { return of(-a.re, -a.im); }
  SLUICE_FN friend constexpr complex operator+(complex a, complex b) { return of(a.re + b.re, a.im + b.im); }
  SLUICE_FN friend constexpr complex operator-(complex a, complex b) { return of(a.re - b.re, a.im - b.im); }
  SLUICE_FN friend constexpr complex operator*(complex a, complex b) {
    using wide = std::conditional_t<std::is_integral_v<T> && sizeof(T) == 2, std::int64_t, T>;
    return of(wide{a.re} * b.re - wide{a.im} * b.im, wide{a.re} * b.im + wide{a.im} * b.re);
  }
  SLUICE_FN friend constexpr complex operator*(complex a, T b) { return of(a.re * b, a.im * b); }
  SLUICE_FN friend constexpr complex operator*(T a, complex b) { return b * a; }
  SLUICE_FN friend constexpr complex operator/(complex a, T b) { return of(a.re / b, a.im / b); }

 private:
  template <class Wide>
  SLUICE_FN static constexpr complex of(Wide real, Wide imaginary) {
    return {static_cast<T>(real), static_cast<T>(imaginary)};
  }
};

namespace detail {

template <class T>
inline constexpr bool is_complex = false;
template <class T>
inline constexpr bool is_complex<complex<T>> = true;

/// Recognises `std::complex` by its looks, which spares every user the header.
template <class T>
concept standard_complex = !std::is_same_v<T, const T> && std::is_floating_point_v<typename T::value_type> &&
                           sizeof(T) == 2 * sizeof(typename T::value_type) && requires(T z) { z.real(z.imag()); };

template <class T>
struct device_type {
  using type = T;
};
template <standard_complex T>
struct device_type<T> {
  using type = complex<typename T::value_type>;
};
template <class T>
struct device_type<const T> : device_type<T> {};

template <class T>
struct real_type {
  using type = T;
};
template <class T>
struct real_type<complex<T>> {
  using type = T;
};

/// The type that stands for T in stages.
template <class T>
using device_t = typename device_type<T>::type;

template <class T>
using real_t = typename real_type<T>::type;

template <class Z>
concept any_complex = is_complex<Z>;
template <class Z>
concept floating_complex = is_complex<Z> && std::is_floating_point_v<real_t<Z>>;
template <class Z>
concept integer_complex = is_complex<Z> && std::is_integral_v<real_t<Z>>;

template <class A, class B>
concept integer_and_floating = (integer_complex<A> && std::is_floating_point_v<real_t<B>>) ||
                               (integer_complex<B> && std::is_floating_point_v<real_t<A>>);

/// `value` in the floating-point type of its own or of `Other`.
template <class Other, class T>
SLUICE_FN constexpr auto floating(T value) {
  if constexpr (integer_complex<T>) {
    return complex<real_t<Other>>(value);
  } else {
    return value;
  }
}

template <class Z>
using magnitude_t = std::conditional_t<integer_complex<Z>, float, real_t<Z>>;

template <class T>
using square_t = std::conditional_t<std::is_integral_v<T> && sizeof(T) <= 2,
                                    std::conditional_t<sizeof(T) == 1, std::int32_t, std::int64_t>, T>;

}  // namespace detail

template <class T>
SLUICE_FN constexpr complex<T> conj(complex<T> z) {
  return {z.re, static_cast<T>(-z.im)};
}

/// The squared magnitude. That of an 8- or 16-bit sample has a type that holds it.
template <class T>
SLUICE_FN constexpr detail::square_t<T> norm(complex<T> z) {
  return detail::square_t<T>{z.re} * z.re + detail::square_t<T>{z.im} * z.im;
}

// The rest are templates of any type, so that a program's own overloads for `complex<T>` come first.

template <detail::any_complex Z>
SLUICE_FN detail::magnitude_t<Z> abs(Z z) {
  const complex<detail::magnitude_t<Z>> exact(z);
  return std::hypot(exact.re, exact.im);
}

/// The angle, from -pi to pi.
template <detail::any_complex Z>
SLUICE_FN detail::magnitude_t<Z> arg(Z z) {
  const complex<detail::magnitude_t<Z>> exact(z);
  return std::atan2(exact.im, exact.re);
}

/// Smith's method, rounded as NumPy rounds it. It does not overflow on the way.
template <class A, detail::floating_complex Z>
  requires std::is_same_v<A, Z> || std::is_arithmetic_v<A>
SLUICE_FN Z operator/(A dividend, Z b) {
  using detail::rounded_product;
  const Z a(dividend);
  if (b == Z()) return {a.re / std::fabs(b.re), a.im / std::fabs(b.re)};
  if (std::fabs(b.re) >= std::fabs(b.im)) {
    const auto ratio = b.im / b.re;
    const auto scale = 1 / (b.re + rounded_product(b.im, ratio));
    return {rounded_product(a.re + rounded_product(a.im, ratio), scale),
            rounded_product(a.im - rounded_product(a.re, ratio), scale)};
  }
  const auto ratio = b.re / b.im;
  const auto scale = 1 / (b.im + rounded_product(b.re, ratio));
  return {rounded_product(rounded_product(a.re, ratio) + a.im, scale),
          rounded_product(rounded_product(a.im, ratio) - a.re, scale)};
}

template <class A, class B>
  requires detail::integer_and_floating<A, B>
SLUICE_FN constexpr auto operator+(A a, B b) {
  return detail::floating<B>(a) + detail::floating<A>(b);
}
template <class A, class B>
  requires detail::integer_and_floating<A, B>
SLUICE_FN constexpr auto operator-(A a, B b) {
  return detail::floating<B>(a) - detail::floating<A>(b);
}
template <class A, class B>
  requires detail::integer_and_floating<A, B>
SLUICE_FN constexpr auto operator*(A a, B b) {
  return detail::floating<B>(a) * detail::floating<A>(b);
}
template <class A, class B>
  requires detail::integer_and_floating<A, B>
SLUICE_FN constexpr auto operator/(A a, B b) {
  return detail::floating<B>(a) / detail::floating<A>(b);
}

template <detail::any_complex Z, class B>
SLUICE_FN constexpr Z& operator+=(Z& a, B b) {
  return a = Z(a + b);
}
template <detail::any_complex Z, class B>
SLUICE_FN constexpr Z& operator-=(Z& a, B b) {
  return a = Z(a - b);
}
template <detail::any_complex Z, class B>
SLUICE_FN constexpr Z& operator*=(Z& a, B b) {
  return a = Z(a * b);
}
template <detail::any_complex Z, class B>
SLUICE_FN constexpr Z& operator/=(Z& a, B b) {
  return a = Z(a / b);
}

}  // namespace sluice
