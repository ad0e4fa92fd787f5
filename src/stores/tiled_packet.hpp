#pragma once

// For chunks that do not follow each other in the stream, a frame is a whole layer of them.

#include "codecs/tiles.hpp"
#include "stores/chunk_grid.hpp"
#include "stores/packet.hpp"

namespace sluice::stores::detail {

/// Nothing if the chunks do not suit a device. Axis i of a stored one is the grid's `order[i]`, unless that is empty.
std::optional<tile_layout> tiles_of(const chunk_grid& grid, const extents& order, std::size_t value_bytes);

/// Those of a layer, from those of a chunk.
frame_sizes sizes_of(const tile_layout& tiles, const frame_sizes& chunk);

/// The layers that hold decoded bytes [offset, offset + bytes).
std::unique_ptr<packet> pack_layers(std::shared_ptr<frame_store> stored, const frame_layout& chunks,
                                    const tile_layout& tiles, uint64_t offset, std::size_t bytes);

}  // namespace sluice::stores::detail
