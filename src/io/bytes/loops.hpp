#pragma once

// The inner loops of decoding, which have to keep up with a copy from the page cache.

#include <cstddef>
#include <cstring>

#include "sluice/device/vectors.hpp"

namespace sluice::io::detail {

using decode_loop = void (*)(const std::byte* from, std::byte* to, std::size_t count);

/// `Loop`, compiled for this processor's vectors: baseline x86-64 has no byte shuffle.
template <decode_loop Loop>
decode_loop vectorised() {
  return [](const std::byte* from, std::byte* to, std::size_t count) {
    sluice::detail::vectorised([=] { Loop(from, to, count); });
  };
}

/// Copies `count` items that lie `from_step` bytes apart to places `to_step` bytes apart.
inline void copy_strided(const std::byte* from, std::size_t from_step, std::byte* to, std::size_t to_step,
                         std::size_t count, std::size_t item_bytes) {
  const auto loop = [=](std::size_t bytes) {
#pragma GCC unroll 4
    for (std::size_t i = 0; i < count; ++i) std::memcpy(to + i * to_step, from + i * from_step, bytes);
  };
  switch (item_bytes) {  // a constant size makes each copy one instruction
    case 1: return loop(1);
    case 2: return loop(2);
    case 4: return loop(4);
    case 8: return loop(8);
    case 16: return loop(16);
    default: return loop(item_bytes);
  }
}

}  // namespace sluice::io::detail
