#pragma once

// Which items each output of a gather reads, and how its work is cut up.
//
// A tile holds the items of the first operand that some consecutive outputs read. A GPU block computes it once into
// shared memory, and the CPU into a buffer that stays in its cache. That is how an expression fuses into a gather.

#include "sluice/kernels/divider.hpp"
#include "sluice/kernels/views.hpp"

namespace sluice {
struct port;
}

namespace sluice::detail {

struct stage;

/// Items that a thread of a tiled gather takes at once, in the same column, so that they share what the function
/// looks up for that column.
inline constexpr unsigned gather_items_per_thread = 4;

/// Tiles would hold too few values of this size to pay.
inline constexpr std::size_t most_tiled_value_bytes = 256;

struct gather_plan {
  /// How a tile lies in shared memory.
  enum class rows : std::uint8_t {
    dense,   ///< For neighbouring threads that read neighbouring values.
    padded,  ///< One column of consecutive items lies in different banks too.
  };

  sluice::rate rate;
  divider64 rate_out;
  item_range range;
  bool shortens = false;

  axes in_axes;
  divider32 in_width;
  divider64 out_width;
  divider32 out_columns;
  divider32 out_steps[most_axes];
  divider32 out_sizes[most_axes];
  unsigned out_rank = 0;

  std::uint32_t value_bytes = 0;
  std::uint32_t pitch = 0;            ///< Values from one item of a tile to the next, on a GPU.
  std::uint32_t most_tile_items = 0;  ///< Zero if tiles would not fit or not pay.

  /// For a stage whose rate, history, look-ahead and leftover are set.
  gather_plan(const stage& declared, const port& in, const dims& out, rows layout);

  /// The most items that so many consecutive outputs read.
  [[nodiscard]] std::size_t items_read_by(std::size_t outputs) const;
  /// How many outputs a CPU thread takes at once from a signal.
  [[nodiscard]] std::size_t cpu_piece_items() const;
  /// Whether so many outputs are worth transposing their items for.
  [[nodiscard]] bool pays_along_time(std::size_t outputs) const;
};

enum gather_choice : unsigned { gather_in_tiles, gather_in_place };

/// One call of a gather. Outputs and items are counted from the chunk's first.
struct gather_chunk {
  gather_plan plan;
  extent_ref in;
  extent_ref out;
  bool ends_stream;

  /// The item that an output starts from.
  [[nodiscard]] SLUICE_FN std::int64_t item_of(std::int64_t output) const {
    const std::uint64_t position = out.get().position + static_cast<std::uint64_t>(output);
    const std::uint64_t item = plan.rate.out == 1
                                   ? position * plan.rate.in
                                   : plan.rate_out.quotient(position) * plan.rate.in +
                                         plan.rate_out.quotient(plan.rate_out.remainder(position) * plan.rate.in);
    return static_cast<std::int64_t>(item - in.get().position);
  }

  [[nodiscard]] SLUICE_FN gather_index index_of(std::int64_t output, std::int64_t item, std::uint32_t column) const {
    const auto group = static_cast<std::int64_t>(plan.rate.lead + 1);
    const std::int64_t left = static_cast<std::int64_t>(in.get().count) - item;
    gather_index index{out.get().position + static_cast<std::uint64_t>(output),
                       static_cast<int>(column),
                       {},
                       plan.shortens && ends_stream && left < group ? left : group};
    SLUICE_DETAIL_UNROLL
    for (unsigned axis = 0; axis < most_axes; ++axis) {
      const std::uint32_t steps = plan.out_steps[axis].quotient(column);
      index.coordinates[axis] = static_cast<int>(axis == 0 ? steps : plan.out_sizes[axis].remainder(steps));
    }
    return index;
  }
};

}  // namespace sluice::detail
