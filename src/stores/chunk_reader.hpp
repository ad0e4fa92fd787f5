#pragma once

// Reads an array from its chunks. A format only says where each chunk lies, as a `frame_store`.

#include <mutex>

#include "codecs/filters.hpp"
#include "codecs/tiles.hpp"
#include "sluice/runtime/stored_form.hpp"
#include "sluice/stores/frames.hpp"
#include "stores/chunk_cache.hpp"
#include "stores/chunk_grid.hpp"

namespace sluice::stores::detail {

struct chunk_format {
  extents shape;  ///< With an axis or more.
  extents chunk;  ///< The store numbers its chunks in C order, and each is whole, even at the array's edge.
  std::size_t value_bytes = 1;
  unsigned swapped_bytes = 1;   ///< The size of the numbers whose bytes must be reversed, or 1.
  std::vector<filter> filters;  ///< In the order in which they were applied.
  extents order;                ///< Axis i of a stored chunk is the array's axis `order[i]`. Empty for C order.
  std::size_t axis = 0;         ///< The axis that is read as the first. The others keep their order.
};

/// Throws `error` for a shape past the limits.
void check_shape(const std::string& title, const extents& shape);

/// Fills `into` with a value over and over, after its first `skip` bytes. That is how a store gives an absent chunk.
void repeat_value(std::span<const std::byte> value, std::size_t skip, std::span<std::byte> into);

/// Thread-safe. It holds memory only for chunks that are partly read, and takes that from `buffers`.
class chunk_reader {
 public:
  /// Throws `error` for chunks that do not fit the shape or are past the limits, with `advice` for the latter.
  chunk_reader(std::shared_ptr<frame_store> stored, const chunk_format& format, const std::string& title,
               const std::string& advice = {}, buffer_pool buffers = {});

  /// With the stream's axis first.
  [[nodiscard]] const extents& shape() const noexcept { return grid_.shape(); }
  /// Whole values, in native byte order.
  void read_values(std::uint64_t first, std::span<std::byte> into);

  /// As those of a `stored_form`. The first call of either looks at a few chunks.
  [[nodiscard]] const std::optional<frame_sizes>& frames();
  [[nodiscard]] std::unique_ptr<packet> pack(std::uint64_t offset, std::size_t bytes);

 private:
  [[nodiscard]] std::size_t chunk_bytes() const { return grid_.chunk_values() * format_.value_bytes; }
  [[nodiscard]] bool is_read_whole() const { return !format_.filters.empty() || !format_.order.empty(); }
  [[nodiscard]] std::uint64_t stored_number(std::uint64_t chunk) const;
  [[noreturn]] void refuse(std::uint64_t number, const std::string& reason) const;
  void undo(std::uint64_t number, std::span<std::byte> into);
  void decode(std::uint64_t chunk, std::span<std::byte> into);
  void read_unfiltered(const chunk_part& part, std::byte* to);

  std::shared_ptr<frame_store> stored_;
  chunk_format format_;  // Its `order` counts the axes of `grid_`.
  chunk_grid grid_;
  buffer_pool buffers_;
  std::optional<chunk_cache> cache_;
  std::once_flag sampled_;
  frame_layout layout_;
  std::optional<tile_layout> tiles_;
  std::optional<frame_sizes> frames_;
};

}  // namespace sluice::stores::detail
