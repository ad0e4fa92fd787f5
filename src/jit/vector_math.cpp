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

#define SLUICE_DECLARE_OF_ONE(name)                     \
  __m256 name##_f32(__m256) asm("_ZGVdN8v_" #name "f"); \
  __m256d name##_f64(__m256d) asm("_ZGVdN4v_" #name);
#define SLUICE_DECLARE_OF_TWO(name)                              \
  __m256 name##_f32(__m256, __m256) asm("_ZGVdN8vv_" #name "f"); \
  __m256d name##_f64(__m256d, __m256d) asm("_ZGVdN4vv_" #name);
SLUICE_OF_ONE(SLUICE_DECLARE_OF_ONE)
SLUICE_OF_TWO(SLUICE_DECLARE_OF_TWO)

}  // namespace libmvec
namespace {

template <class Vector, auto Function, int... Argument>
[[gnu::target("avx2,fma")]] void vector_loop(void* result, const void* const* arguments, std::size_t groups) {
  const std::size_t bytes = groups * group_values * sizeof(Vector{}[0]);
  for (std::size_t at = 0; at < bytes; at += sizeof(Vector)) {
    Vector values[2];
    (std::memcpy(&values[Argument], static_cast<const char*>(arguments[Argument]) + at, sizeof(Vector)), ...);
    values[0] = Function(values[Argument]...);
    std::memcpy(static_cast<char*>(result) + at, values, sizeof(Vector));
  }
}

using floats [[gnu::vector_size(32)]] = float;
using doubles [[gnu::vector_size(32)]] = double;

}  // namespace

loop find_vector_math(std::string_view operation, std::string_view type) {
  if (!type.starts_with('f') || !__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return nullptr;
  if (operation == "power") operation = "pow";
#define SLUICE_FIND(name, ...)                                                     \
  if (operation == #name) {                                                        \
    return type == "f32" ? vector_loop<floats, libmvec::name##_f32, __VA_ARGS__>   \
                         : vector_loop<doubles, libmvec::name##_f64, __VA_ARGS__>; \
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
