#pragma once

// How a stencil's work is cut into tiles, and what a tile holds.

#include "sluice/kernels/divider.hpp"
#include "sluice/kernels/views.hpp"

namespace sluice {
struct port;
}

namespace sluice::detail {

/// The outputs of one column that a GPU thread takes at once.
inline constexpr int stencil_strip_rows = 4;

/// One of the last three axes that a stencil moves along.
struct stencil_axis {
  int size = 1;  ///< Of the item.
  int before = 0;
  int after = 0;
  int margin = 0;  ///< What a tile holds before its first output: `before`, rounded up to whole packs on the last axis.
  int step = 1;    ///< Within a tile.
  divider32 outputs;  ///< Of a tile.
  divider32 held;     ///< By a tile: packs on the last axis, and values on the others.
  divider32 tiles;

  /// The index that stands for `index`, or -1 for a zero.
  [[nodiscard]] SLUICE_FN int resolve(std::int64_t index, sluice::edge rule) const {
    if (index >= 0 && index < size) return static_cast<int>(index);
    if (rule == sluice::edge::zero) return -1;
    if (rule == sluice::edge::nearest || size == 1) return index < 0 ? 0 : size - 1;
    const auto whole = static_cast<unsigned>(size);
    const unsigned period = rule == sluice::edge::wrap      ? whole
                            : rule == sluice::edge::reflect ? 2 * whole
                                                            : 2 * whole - 2;
    const unsigned phase =
        index < 0 ? period - 1 - static_cast<unsigned>(-1 - index) % period : static_cast<unsigned>(index) % period;
    return static_cast<int>(phase < whole ? phase : period - phase - (rule == sluice::edge::reflect ? 1 : 0));
  }
};

/// All axes before those three, and the items themselves, count as one run of volumes.
struct stencil_plan {
  /// The first output of a tile.
  struct corner {
    std::int64_t volume;
    int index[3];
  };
  struct limits {
    std::size_t pack_values;
    std::size_t row_values;  ///< A tile's rows grow to this first.
    std::size_t outputs;
    std::size_t bytes;
  };

  stencil_axis axes[3];
  sluice::edge rule;
  std::uint64_t outside = 0;  ///< The bytes of what `edge::zero` gives, for values of up to this size.
  std::uint32_t volumes_per_item = 1;
  std::uint32_t tile_volumes = 1;
  std::uint32_t tile_strips = 1;
  std::uint32_t tile_values = 1;
  bool rows_are_volumes = false;  ///< A volume is one row, so a strip runs through several.
  int volume_step = 1;            ///< Within a tile.
  divider32 strips_per_column;
  divider64 tiles_per_volume;
  divider64 volumes_per_tile;

  /// Throws `usage_error` if the stencil does not fit the item or a tile.
  stencil_plan(const dims& sizes, const port& in, sluice::edge its_rule, const limits& most);

  [[nodiscard]] SLUICE_FN std::uint64_t tiles(std::uint64_t items) const {
    return volumes_per_tile.quotient(items * volumes_per_item + tile_volumes - 1) * tiles_per_volume.divisor();
  }
  [[nodiscard]] SLUICE_FN corner corner_of(std::uint64_t tile) const {
    corner found{static_cast<std::int64_t>(tiles_per_volume.quotient(tile) * tile_volumes), {}};
    std::uint32_t rest = tiles_per_volume.remainder(tile);
    SLUICE_DETAIL_UNROLL
    for (int axis = 2; axis >= 0; --axis) {
      found.index[axis] = static_cast<int>(axes[axis].tiles.remainder(rest) * axes[axis].outputs.divisor());
      rest = axes[axis].tiles.quotient(rest);
    }
    return found;
  }
  /// How many outputs a tile has along an axis, which is fewer at the item's end.
  [[nodiscard]] SLUICE_FN int outputs_along(const corner& first, int axis) const {
    const auto most = static_cast<int>(axes[axis].outputs.divisor());
    return axes[axis].size - first.index[axis] < most ? axes[axis].size - first.index[axis] : most;
  }
  /// Where a row starts among the chunk's values.
  [[nodiscard]] SLUICE_FN std::ptrdiff_t row_start(std::int64_t volume, int plane, int row) const {
    return volume * (axes[0].size * axes[1].size * axes[2].size) + (plane * axes[1].size + row) * axes[2].size;
  }
  /// The same for a row that a tile holds, or -1 if it is all zeros.
  [[nodiscard]] SLUICE_FN std::ptrdiff_t held_row_start(const corner& first, int volume, int plane, int row) const {
    const int own_plane = axes[0].resolve(std::int64_t{first.index[0]} - axes[0].margin + plane, rule);
    const int own_row = axes[1].resolve(std::int64_t{first.index[1]} - axes[1].margin + row, rule);
    return own_plane < 0 || own_row < 0 ? -1 : row_start(first.volume + volume, own_plane, own_row);
  }
  /// Where an output's own value lies in its tile.
  [[nodiscard]] SLUICE_FN int centre(int volume, int plane, int row, int column) const {
    return volume * volume_step + (plane + axes[0].margin) * axes[0].step + (row + axes[1].margin) * axes[1].step +
           column + axes[2].margin;
  }
};

}  // namespace sluice::detail
