#pragma once

// Loops for the CPU's vectors, which are chosen when the program runs.

namespace sluice::detail {

/// Whether functions marked SLUICE_DETAIL_WIDE_VECTORS can run: on x86 they need AVX2.
bool has_wide_vectors();

// Flattening compiles all that such a function calls for its target. That has no FMA, so results keep their bits.
#ifdef __x86_64__
#define SLUICE_DETAIL_WIDE_VECTORS [[gnu::target("avx2"), gnu::flatten, gnu::noinline]]
#else
#define SLUICE_DETAIL_WIDE_VECTORS [[gnu::flatten, gnu::noinline]]
#endif

template <class Loop>
SLUICE_DETAIL_WIDE_VECTORS void with_wide_vectors(const Loop& given) {
  Loop loop = given;  // A copy, so that the compiler knows that no store changes what it has captured.
  loop();
}

/// Calls `loop()`, compiled for the widest vectors that this CPU has.
template <class Loop>
void vectorised(const Loop& loop) {
  if (has_wide_vectors()) return with_wide_vectors(loop);
  loop();
}

}  // namespace sluice::detail
