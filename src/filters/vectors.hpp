#pragma once

// GCC's vector types, and the one operation on them that differs between instruction sets. Whether it fuses is never
// left to the compiler, which might choose differently for a chunk's last outputs than for the others.
// Vectors are passed by reference, since functions for different targets disagree on how to pass them by value.

#include <cstddef>
#include <cstring>

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace sluice::detail {

template <class T, std::size_t Lanes>
struct vector_type {
  using type [[gnu::vector_size(Lanes * sizeof(T))]] = T;
};
template <class T>
struct vector_type<T, 1> {
  using type = T;
};

template <class T, std::size_t Lanes>
using vector_of = typename vector_type<T, Lanes>::type;

/// From any address.
template <class Vector, class T>
void load_vector(Vector& to, const T* from) {
  std::memcpy(&to, from, sizeof to);
}

inline constexpr std::size_t widest_vector_bytes = 64;

struct baseline_vectors {
  static constexpr std::size_t bytes = 16;

  /// `factor` is a vector or one number.
  template <class Vector, class Factor>
  static void multiply_add(Vector& sum, const Vector& value, const Factor& factor) {
    sum += value * factor;
  }
};

#ifdef __x86_64__
struct avx2_vectors {
  static constexpr std::size_t bytes = 32;
  using floats = vector_of<float, 8>;
  using doubles = vector_of<double, 4>;

  [[gnu::target("avx2,fma")]] static void multiply_add(float& sum, float value, float factor) {
    sum = __builtin_fmaf(value, factor, sum);
  }
  [[gnu::target("avx2,fma")]] static void multiply_add(double& sum, double value, double factor) {
    sum = __builtin_fma(value, factor, sum);
  }
  template <class Factor>
  [[gnu::target("avx2,fma")]] static void multiply_add(floats& sum, const floats& value, const Factor& factor) {
    sum = _mm256_fmadd_ps(value, factor - floats{}, sum);
  }
  template <class Factor>
  [[gnu::target("avx2,fma")]] static void multiply_add(doubles& sum, const doubles& value, const Factor& factor) {
    sum = _mm256_fmadd_pd(value, factor - doubles{}, sum);
  }
};

struct avx512_vectors : avx2_vectors {
  static constexpr std::size_t bytes = 64;
  using floats = vector_of<float, 16>;
  using doubles = vector_of<double, 8>;
  using avx2_vectors::multiply_add;

  template <class Factor>
  [[gnu::target("avx512f")]] static void multiply_add(floats& sum, const floats& value, const Factor& factor) {
    sum = _mm512_fmadd_ps(value, factor - floats{}, sum);
  }
  template <class Factor>
  [[gnu::target("avx512f")]] static void multiply_add(doubles& sum, const doubles& value, const Factor& factor) {
    sum = _mm512_fmadd_pd(value, factor - doubles{}, sum);
  }
};
#endif

}  // namespace sluice::detail
