#pragma once

// What lets one source serve g++, nvcc and NVRTC.

#include "sluice/kernels/standard.hpp"

/// Marks a function or lambda that runs on both the CPU and the GPU.
#ifdef __CUDACC__
#define SLUICE_FN __host__ __device__
#else
#define SLUICE_FN
#endif

// A template that g++ and nvcc both instantiate would reach the linker under one name, and the copy without GPU
// code might win. So all that makes kernels lives in a namespace of its compiler's own.
#ifdef __CUDACC__
#define SLUICE_COMPILER with_cuda
#else
#define SLUICE_COMPILER without_cuda
#endif

// With only a warning, nvcc turns a kernel that calls a host function into one that does nothing.
#ifdef __NVCC__
#pragma nv_diag_error 20011, 20013, 20014, 20015
#endif

#define SLUICE_DETAIL_PRAGMA(text) _Pragma(#text)

/// Unrolls the next loop `count` times, on every device. The CPU vectorises a function across its outputs only if no
/// loop is left in it, and by itself it unrolls only the shortest.
#ifdef __CUDA_ARCH__
#define SLUICE_UNROLL_BY(count) SLUICE_DETAIL_PRAGMA(unroll count)
#else
#define SLUICE_UNROLL_BY(count) SLUICE_DETAIL_PRAGMA(GCC unroll count)
#endif
#ifdef __NVCC__
#pragma nv_diag_suppress 1675  // nvcc does not know that pragma, but passes it on.
#endif

// For the next loop, in a kernel.
#ifdef __CUDA_ARCH__
#define SLUICE_DETAIL_UNROLL _Pragma("unroll")
#define SLUICE_DETAIL_KEEP_LOOP _Pragma("unroll 1")
#else
#define SLUICE_DETAIL_UNROLL
#define SLUICE_DETAIL_KEEP_LOOP
#endif

namespace sluice::detail {

/// `std::declval`, which clang does not allow in a kernel.
template <class T>
SLUICE_FN T&& declared();

template <class T>
SLUICE_FN constexpr T least_of(T a, T b) {
  return b < a ? b : a;
}

SLUICE_FN constexpr std::size_t divide_up(std::size_t count, std::size_t size) { return (count + size - 1) / size; }

/// `static_cast`. A GPU converts integers of up to 16 bits to floats four times as fast by way of a float's own bits.
template <class To, class From>
SLUICE_FN To number_as(From number) {
#ifdef __CUDA_ARCH__
  if constexpr (std::is_same_v<To, float> && std::is_integral_v<From> && sizeof(From) <= 2) {
    return __fadd_rn(__int_as_float(0x4B40'0000 + number), -0x1.8p23F);
  }
#endif
  return static_cast<To>(number);  // NOLINT(bugprone-signed-char-misuse)
}

// A product that no compiler will contract with an addition into an FMA.
#if defined(__CUDA_ARCH__)
SLUICE_FN inline float rounded_product(float a, float b) { return __fmul_rn(a, b); }
SLUICE_FN inline double rounded_product(double a, double b) { return __dmul_rn(a, b); }
#elif defined(__FP_FAST_FMA) || defined(__FMA__)
SLUICE_FN inline float rounded_product(float a, float b) { return __builtin_fmaf(a, b, -0.0F); }
SLUICE_FN inline double rounded_product(double a, double b) { return __builtin_fma(a, b, -0.0); }
#else
SLUICE_FN inline float rounded_product(float a, float b) { return a * b; }
SLUICE_FN inline double rounded_product(double a, double b) { return a * b; }
#endif

}  // namespace sluice::detail
