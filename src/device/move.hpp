#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "sluice/device/call.hpp"

namespace sluice::detail {

/// A copy whose place or length depends on a count of items that may be known on the device alone.
struct counted_move {
  std::byte* to = nullptr;
  const std::byte* from = nullptr;  ///< Null for `fixed_bytes` zeros.
  extent_ref items;
  std::size_t fixed_bytes = 0;
  std::size_t bytes_per_item = 0;     ///< The length is `fixed_bytes` and this much for each item.
  std::size_t skip_per_item = 0;      ///< `from` moves on by this much for each item.
  std::size_t most_bytes = SIZE_MAX;  ///< A longer move is left out.
  extent* echo = nullptr;             ///< Gets the extent, if set.
};

[[nodiscard]] SLUICE_FN inline std::size_t length_of(const counted_move& move, std::uint64_t items) {
  const std::size_t bytes = move.fixed_bytes + items * move.bytes_per_item;
  return bytes <= move.most_bytes ? bytes : 0;
}

void move_on_cpu(const counted_move& move);
/// One after another. They are kernels, so they do not queue behind uploads on a copy engine.
void move_on_gpu(std::span<const counted_move> moves, cuda_stream stream);

}  // namespace sluice::detail
