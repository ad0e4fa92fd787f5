#pragma once

#include <type_traits>

#include "sluice/flow/portable.hpp"

namespace sluice {

/// A complex number that works in kernels. Arrays of `std::complex<T>` can be given wherever it is expected.
template <class T>
struct alignas(2 * sizeof(T)) complex {
  using value_type = T;

  T re = 0;
  T im = 0;

  complex() = default;
  SLUICE_FN constexpr complex(T real, T imaginary = 0) : re(real), im(imaginary) {}
  template <class U>
  SLUICE_FN constexpr explicit complex(complex<U> other) : re(static_cast<T>(other.re)), im(static_cast<T>(other.im)) {}

  SLUICE_FN friend constexpr bool operator==(complex a, complex b) { return a.re == b.re && a.im == b.im; }
  SLUICE_FN friend constexpr complex operator-(complex a) { return {-a.re, -a.im}; }
  SLUICE_FN friend constexpr complex operator+(complex a, complex b) { return {a.re + b.re, a.im + b.im}; }
  SLUICE_FN friend constexpr complex operator-(complex a, complex b) { return {a.re - b.re, a.im - b.im}; }
  SLUICE_FN friend constexpr complex operator*(complex a, complex b) {
    return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
  }
  SLUICE_FN friend constexpr complex operator*(complex a, T b) { return {a.re * b, a.im * b}; }
  SLUICE_FN friend constexpr complex operator*(T a, complex b) { return b * a; }
  SLUICE_FN friend constexpr complex operator/(complex a, T b) { return {a.re / b, a.im / b}; }
};

template <class T>
SLUICE_FN constexpr complex<T> conj(complex<T> z) {
  return {z.re, -z.im};
}

/// The squared magnitude.
template <class T>
SLUICE_FN constexpr T norm(complex<T> z) {
  return z.re * z.re + z.im * z.im;
}

namespace detail {

template <class T>
inline constexpr bool is_complex = false;
template <class T>
inline constexpr bool is_complex<complex<T>> = true;

/// Recognises `std::complex` by its looks, which spares every user the header.
template <class T>
concept standard_complex = std::is_floating_point_v<typename T::value_type> &&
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
struct real_type {
  using type = T;
};
template <class T>
struct real_type<complex<T>> {
  using type = T;
};

/// The type that stands for T in stages.
template <class T>
using device_t = typename device_type<std::remove_cv_t<T>>::type;

template <class T>
using real_t = typename real_type<T>::type;

}  // namespace detail
}  // namespace sluice
