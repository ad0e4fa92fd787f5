#pragma once

// The passes of Stockham's transform, which sorts as it goes, on separate planes of real and imaginary parts.

#include <array>
#include <cstddef>
#include <cstring>
#include <vector>

#include "filters/vectors.hpp"

namespace sluice::fft::detail::stockham {

/// One complex number, or a vector of them.
template <class Part>
struct point {
  Part re;
  Part im;

  point operator+(const point& other) const { return {re + other.re, im + other.im}; }
  point operator-(const point& other) const { return {re - other.re, im - other.im}; }
  template <class Real>
  point operator*(const point<Real>& by) const {
    return {re * by.re - im * by.im, re * by.im + im * by.re};
  }
  template <class Real>
  [[nodiscard]] point scaled(Real by) const {
    return {re * by, im * by};
  }
  [[nodiscard]] point times_minus_i() const { return {im, -re}; }
  [[nodiscard]] point conjugate() const { return {re, -im}; }
};

template <class Real>
struct planes {
  Real* re;
  Real* im;

  template <class Part = Real>
  [[nodiscard]] point<Part> load(std::size_t at) const {
    point<Part> value;
    if constexpr (sizeof(Part) == sizeof(Real)) {
      value = {re[at], im[at]};
    } else {
      sluice::detail::load_vector(value.re, re + at);
      sluice::detail::load_vector(value.im, im + at);
    }
    return value;
  }
  template <class Part>
  void store(std::size_t at, const point<Part>& value) const {
    if constexpr (sizeof(Part) == sizeof(Real)) {
      re[at] = value.re;
      im[at] = value.im;
    } else {
      std::memcpy(re + at, &value.re, sizeof(Part));
      std::memcpy(im + at, &value.im, sizeof(Part));
    }
  }
  /// A forward transform between planes that are swapped is the inverse transform.
  [[nodiscard]] planes swapped() const { return {im, re}; }
};

inline constexpr std::size_t largest_radix = 7;

/// Turns `stride` interleaved transforms of `radix * groups` points into `radix` times as many of `groups` points.
template <class Real>
struct pass {
  std::size_t radix;
  std::size_t groups;
  std::size_t stride;
  planes<Real> twiddles;                         ///< At `(output - 1) * groups + group`.
  std::array<point<Real>, largest_radix> roots;  ///< Of unity, for the radix.
};

template <std::size_t Radix, class Part, class Roots>
std::array<point<Part>, Radix> butterfly(const std::array<point<Part>, Radix>& x, const Roots& roots) {
  if constexpr (Radix == 2) {
    return {x[0] + x[1], x[0] - x[1]};
  } else if constexpr (Radix == 4) {
    const point<Part> even_sum = x[0] + x[2];
    const point<Part> even_difference = x[0] - x[2];
    const point<Part> odd_sum = x[1] + x[3];
    const point<Part> odd_difference = (x[1] - x[3]).times_minus_i();
    return {even_sum + odd_sum, even_difference + odd_difference, even_sum - odd_sum, even_difference - odd_difference};
  } else {
    std::array<point<Part>, Radix> y;
    y[0] = x[0];
#pragma GCC unroll 3
    for (std::size_t output = 1; output <= Radix / 2; ++output) {
      point<Part> cosines = x[0];
      point<Part> sines{};
#pragma GCC unroll 3
      for (std::size_t input = 1; input <= Radix / 2; ++input) {
        const auto& root = roots[input * output % Radix];
        cosines = cosines + (x[input] + x[Radix - input]).scaled(root.re);
        sines = sines + (x[input] - x[Radix - input]).scaled(root.im);
      }
      y[0] = y[0] + (x[output] + x[Radix - output]);
      y[output] = cosines - sines.times_minus_i();
      y[Radix - output] = cosines + sines.times_minus_i();
    }
    return y;
  }
}

/// One butterfly of a group, or a vector of neighbouring ones.
template <std::size_t Radix, class Part, class Real>
void turn(const pass<Real>& step, planes<Real> from, planes<Real> to, std::size_t group, std::size_t column,
          bool has_twiddles) {
  std::array<point<Part>, Radix> values;
#pragma GCC unroll 7
  for (std::size_t input = 0; input < Radix; ++input) {
    values[input] = from.template load<Part>((input * step.groups + group) * step.stride + column);
  }
  values = butterfly(values, step.roots);
#pragma GCC unroll 7
  for (std::size_t output = 0; output < Radix; ++output) {
    if (has_twiddles && output != 0) {
      values[output] = values[output] * step.twiddles.load((output - 1) * step.groups + group);
    }
    to.store((group * Radix + output) * step.stride + column, values[output]);
  }
}

/// The pass is a copy, so that the compiler knows that no store changes it.
template <std::size_t Radix, std::size_t VectorBytes, class Real>
void run_radix(pass<Real> step, planes<Real> from, planes<Real> to) {
  constexpr std::size_t lanes = VectorBytes / sizeof(Real);
  if constexpr (Radix == 4) {
    if (step.stride == 1) {  // The first pass has no neighbouring butterflies, so the compiler takes groups.
      step.stride = 1;
#pragma GCC ivdep
      for (std::size_t group = 0; group < step.groups; ++group) turn<Radix, Real>(step, from, to, group, 0, true);
      return;
    }
  }
  const std::size_t in_vectors = step.stride / lanes * lanes;
  for (std::size_t group = 0; in_vectors != 0 && group < step.groups; ++group) {
    for (std::size_t column = 0; column < in_vectors; column += lanes) {
      turn<Radix, sluice::detail::vector_of<Real, lanes>>(step, from, to, group, column, step.groups != 1);
    }
  }
  std::size_t column = in_vectors;
  if (lanes > 4 && column + 4 <= step.stride) {
    for (std::size_t group = 0; group < step.groups; ++group) {
      turn<Radix, sluice::detail::vector_of<Real, 4>>(step, from, to, group, column, true);
    }
    column += 4;
  }
  for (; column < step.stride; ++column) {
    for (std::size_t group = 0; group < step.groups; ++group) turn<Radix, Real>(step, from, to, group, column, true);
  }
}

/// Leaves the forward transform of `values` there, by swapping it with `spare` after each pass.
template <std::size_t VectorBytes, class Real>
void run(const std::vector<pass<Real>>& passes, planes<Real>& values, planes<Real>& spare) {
  for (const pass<Real>& step : passes) {
    switch (step.radix) {
      case 2: run_radix<2, VectorBytes>(step, values, spare); break;
      case 3: run_radix<3, VectorBytes>(step, values, spare); break;
      case 4: run_radix<4, VectorBytes>(step, values, spare); break;
      case 5: run_radix<5, VectorBytes>(step, values, spare); break;
      default: run_radix<largest_radix, VectorBytes>(step, values, spare);
    }
    std::swap(values, spare);
  }
}

}  // namespace sluice::fft::detail::stockham
