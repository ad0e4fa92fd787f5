#include "sluice/device/vectors.hpp"

namespace sluice::detail {

bool has_wide_vectors() {
#ifdef __x86_64__
  // A pipeline may run before the constructor that would call `__builtin_cpu_init`.
  static const bool has_avx2 = (__builtin_cpu_init(), __builtin_cpu_supports("avx2") != 0);
  return has_avx2;
#else
  return true;
#endif
}

}  // namespace sluice::detail
