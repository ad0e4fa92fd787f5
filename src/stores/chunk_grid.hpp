#pragma once

// Which parts of which chunks make up a stretch of a dataset. Positions and sizes count values.

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

namespace sluice::stores::detail {

inline constexpr std::size_t most_axes = 32;
using extents = std::vector<std::uint64_t>;
using coordinates = std::array<std::uint64_t, most_axes>;

inline constexpr std::uint64_t most_values = std::uint64_t{1} << 56U;

std::uint64_t product_of(const extents& sizes, std::size_t first_axis = 0);
/// Whether the axes from `first_axis` on have at most so many values. An empty one counts as 1.
bool has_at_most(const extents& sizes, std::size_t first_axis, std::uint64_t most);

/// Puts the values of a block in C order. Axis i of the stored block is axis `order[i]` of `shape`.
void restore_axes(const extents& shape, const extents& order, std::size_t value_bytes, const std::byte* stored,
                  std::byte* to);

struct box {
  coordinates start{};
  coordinates size{};
  std::uint64_t values = 0;
};

/// Cuts values [first, first + count) of an array, which has an axis or more, into boxes that follow each other.
void for_each_box(const extents& shape, std::uint64_t first, std::uint64_t count,
                  const std::function<void(const box&)>& take);

/// What a stretch has of one chunk.
struct chunk_part {
  std::uint64_t chunk = 0;  ///< Chunks are numbered in C order.
  coordinates size{};
  std::uint64_t values = 0;
  std::uint64_t in_chunk = 0;  ///< Of its first value.
  std::uint64_t in_array = 0;
  std::uint64_t chunk_span = 0;  ///< From its first value to its last, in the chunk.
  bool is_one_run = false;       ///< Its values are neighbours both in the chunk and in the array.
};

class chunk_grid {
 public:
  chunk_grid() = default;
  /// The two have one rank, and a chunk has no empty axis.
  chunk_grid(extents shape, extents chunk);

  [[nodiscard]] const extents& shape() const noexcept { return shape_; }
  [[nodiscard]] const extents& chunk_shape() const noexcept { return chunk_; }
  /// How many chunks lie along each axis.
  [[nodiscard]] const extents& counts() const noexcept { return counts_; }
  [[nodiscard]] std::uint64_t chunks() const { return product_of(counts_); }
  /// How many chunks share an index on the first axis.
  [[nodiscard]] std::uint64_t layer_chunks() const { return product_of(counts_, 1); }
  [[nodiscard]] std::uint64_t chunk_values() const { return product_of(chunk_); }
  /// Whether the array is its chunks one after another, with only the last reaching past its end.
  [[nodiscard]] bool is_sequence() const;
  /// The part of a chunk that lies within the array.
  [[nodiscard]] box box_of(std::uint64_t chunk) const;

  void for_each_part(std::uint64_t first, std::uint64_t count,
                     const std::function<void(const chunk_part&)>& take) const;
  /// Both pointers are to the part's first value.
  void copy(const chunk_part& part, std::size_t value_bytes, const std::byte* from_chunk, std::byte* to_array) const;

  bool operator==(const chunk_grid&) const = default;

 private:
  [[nodiscard]] chunk_part part_of(const box& wanted, const coordinates& index) const;

  extents shape_;
  extents chunk_;
  extents counts_;
};

}  // namespace sluice::stores::detail
