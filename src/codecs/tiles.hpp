#pragma once

// Gathers a stretch of an array from decoded chunks that are not simply its parts in order.

#include "codecs/team.hpp"

namespace sluice::stores::detail {

/// A layer is the chunks that share an index on the first axis. The last axis counts bytes.
struct tile_layout {
  static constexpr uint32_t most_axes = 6;

  struct axis {
    uint32_t length = 1;  ///< Within a layer.
    uint32_t tile_length = 1;
    uint32_t stride = 0;       ///< In bytes, within a tile.
    uint32_t tile_stride = 0;  ///< From one tile to the next.
  };

  uint32_t rank = 0;
  axis axes[most_axes];
  uint32_t layer_bytes = 0;
  uint32_t tiled_bytes = 0;  ///< Of a layer's tiles, which reach past the array's edges.
};

struct tile_job {
  tile_layout layout;
  const uint8_t* tiles = nullptr;
  uint8_t* out = nullptr;
  uint64_t skip_bytes = 0;  ///< Of the first layer.
  uint64_t bytes = 0;

  /// The most bytes, up to 16, that always stay together and aligned.
  [[nodiscard]] uint32_t word_bytes() const {
    const tile_layout::axis& last = layout.axes[layout.rank - 1];
    const uint64_t all = last.length | last.tile_length | skip_bytes | bytes | lead_of(tiles) | lead_of(out) | 16U;
    return static_cast<uint32_t>(all & ~(all - 1));
  }

  template <uint32_t WordBytes>
  SLUICE_FN void gather(uint64_t index) const {
    struct alignas(WordBytes) word {
      uint8_t bytes[WordBytes];
    };
    const uint64_t position = skip_bytes + index * WordBytes;
    auto rest = static_cast<uint32_t>(position % layout.layer_bytes);
    uint32_t from = 0;
    for (uint32_t at = layout.rank; at-- > 0; rest /= layout.axes[at].length) {
      const tile_layout::axis& along = layout.axes[at];
      const uint32_t own = rest % along.length;
      from += own / along.tile_length * along.tile_stride + own % along.tile_length * along.stride;
    }
    reinterpret_cast<word*>(out)[index] =
        *reinterpret_cast<const word*>(tiles + position / layout.layer_bytes * layout.tiled_bytes + from);
  }
};

/// Queues the kernel.
void gather_on_gpu(const tile_job& job, cuda_stream stream);

}  // namespace sluice::stores::detail
