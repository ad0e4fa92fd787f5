#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "sluice/device/call.hpp"
#include "sluice/kernels/edge.hpp"
#include "sluice/support/element_type.hpp"

namespace sluice::detail {

/// The CPU at once, or a stream of the current GPU.
struct fill_queue {
  bool on_gpu;
  cuda_stream stream;
};

/// A chunk's items, and what to write over some of them.
struct item_fill {
  void* to;
  extent items;
  std::size_t item_bytes = 1;
  const void* pattern = nullptr;  ///< In the device's memory. It is repeated through each item.
  std::size_t pattern_bytes = 1;
  std::uint8_t byte = 0;  ///< If there is no pattern.
};

/// Fills the items that lie in these stretches.
void fill_stretches(const item_fill& what, std::span<const extent> stretches, fill_queue on);
/// Writes a byte for each item: `inside`, which is 0 or 1, in these stretches, and the other one elsewhere.
void mark_stretches(void* to, extent items, std::span<const extent> stretches, std::uint8_t inside, fill_queue on);

/// One end of a stream, and the items to write beyond it.
struct stream_end {
  std::byte* item;          ///< The first or the last.
  std::ptrdiff_t outwards;  ///< The bytes from one item to the next.
  std::uint64_t count;
  std::uint64_t stream_items;  ///< If they are fewer than `count`, they are reflected again and again.
  sluice::edge rule;
  element_type component;
};

void extend_stream(const stream_end& end, fill_queue on);

}  // namespace sluice::detail
