#pragma once

#include "sluice/kernels/portable.hpp"

namespace sluice {

/// What lies beyond the edges of `a b c d`, which is a row of an item or a whole stream. The names are SciPy's.
enum class edge : std::uint8_t {
  zero,     ///< `0 0 | a b c d | 0 0`
  nearest,  ///< `a a | a b c d | d d`
  reflect,  ///< `b a | a b c d | d c`
  mirror,   ///< `c b | a b c d | c b`
  wrap,     ///< `c d | a b c d | a b`, within an item alone.
  odd,      ///< `2a-c 2a-b | a b c d | 2d-c 2d-b`, along a stream of floating-point values alone.
};

}  // namespace sluice
