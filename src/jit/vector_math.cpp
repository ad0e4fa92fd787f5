// The functions of glibc's libmvec, which has had all of these since version 2.35. They are called by their names in
// the vector ABI, so that no value ever takes a scalar function's other rounding.
#include <cstring>

#include "jit/loops.hpp"

#ifdef SLUICE_HAS_LIBMVEC

#include <immintrin.h>

// clang-format off
#define SLUICE_OF_ONE(EACH) \
  EACH(cbrt) EACH(exp) EACH(exp2) EACH(expm1) EACH(log) EACH(log2) EACH(log10) EACH(log1p) EACH(sin) EACH(cos) \
  EACH(tan) EACH(asin) EACH(acos) EACH(atan) EACH(sinh) EACH(cosh) EACH(tanh) EACH(asinh) EACH(acosh) EACH(atanh)
#define SLUICE_OF_TWO(EACH) EACH(atan2) EACH(hypot) EACH(pow)
// clang-format on

namespace sluice::jit {
namespace libmvec {

#define SLUICE_DECLARE_OF_ONE(name)                           \
  __m256 name##_f32(__m256) asm("_ZGVdN8v_" #name "f");       \
  __m256d name##_f64(__m256d) asm("_ZGVdN4v_" #name);         \
  __m512 name##_wide_f32(__m512) asm("_ZGVeN16v_" #name "f"); \
  __m512d name##_wide_f64(__m512d) asm("_ZGVeN8v_" #name);
#define SLUICE_DECLARE_OF_TWO(name)                                    \
  __m256 name##_f32(__m256, __m256) asm("_ZGVdN8vv_" #name "f");       \
  __m256d name##_f64(__m256d, __m256d) asm("_ZGVdN4vv_" #name);        \
  __m512 name##_wide_f32(__m512, __m512) asm("_ZGVeN16vv_" #name "f"); \
  __m512d name##_wide_f64(__m512d, __m512d) asm("_ZGVeN8vv_" #name);
SLUICE_OF_ONE(SLUICE_DECLARE_OF_ONE)
SLUICE_OF_TWO(SLUICE_DECLARE_OF_TWO)

}  // namespace libmvec
namespace {

// The target decides in which registers a call passes its vectors, and no template can choose it.
#define SLUICE_VECTOR_LOOP(name, features, width)                                                       \
  template <class T, auto Function, int... Argument>                                                    \
  [[gnu::target(features)]] void name(void* result, const void* const* arguments, std::size_t groups) { \
    using vector [[gnu::vector_size(width)]] = T;                                                       \
    for (std::size_t at = 0; at < groups * group_values * sizeof(T); at += (width)) {                   \
      vector values[2];                                                                                 \
      (std::memcpy(&values[Argument], static_cast<const char*>(arguments[Argument]) + at, width), ...); \
      values[0] = Function(values[Argument]...);                                                        \
      std::memcpy(static_cast<char*>(result) + at, values, width);                                      \
    }                                                                                                   \
  }
SLUICE_VECTOR_LOOP(vector_loop, "avx2,fma", 32)
SLUICE_VECTOR_LOOP(wide_loop, "avx512f", 64)

}  // namespace

loop find_vector_math(std::string_view operation, std::string_view type) {
  if (!type.starts_with('f') || !__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return nullptr;
  if (operation == "power") operation = "pow";
  const bool is_wide = __builtin_cpu_supports("avx512dq");
#define SLUICE_FIND_FOR(T, kind, name, ...)                         \
  (is_wide ? wide_loop<T, libmvec::name##_wide_##kind, __VA_ARGS__> \
           : vector_loop<T, libmvec::name##_##kind, __VA_ARGS__>)
#define SLUICE_FIND(name, ...)                                              \
  if (operation == #name) {                                                 \
    return type == "f32" ? SLUICE_FIND_FOR(float, f32, name, __VA_ARGS__)   \
                         : SLUICE_FIND_FOR(double, f64, name, __VA_ARGS__); \
  }
#define SLUICE_FIND_OF_ONE(name) SLUICE_FIND(name, 0)
#define SLUICE_FIND_OF_TWO(name) SLUICE_FIND(name, 0, 1)
  SLUICE_OF_ONE(SLUICE_FIND_OF_ONE)
  SLUICE_OF_TWO(SLUICE_FIND_OF_TWO)
  return nullptr;
}

}  // namespace sluice::jit

#else

sluice::jit::loop sluice::jit::find_vector_math(std::string_view, std::string_view) { return nullptr; }

#endif
