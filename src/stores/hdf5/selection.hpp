#pragma once

#include <optional>
#include <span>

#include "stores/hdf5/library.hpp"

namespace sluice::hdf5::detail {

/// What a hyperslab takes of one axis: `count` blocks of `block` indices, which start `stride` apart.
struct slab_axis {
  std::uint64_t start = 0;
  std::uint64_t stride = 1;
  std::uint64_t count = 1;
  std::uint64_t block = 1;
};
using hyperslab = std::vector<slab_axis>;

bool lies_within(const hyperslab& slab, const extents& shape);

/// Some of an array's values, in C order. A position counts all values, and an ordinal the selected ones.
class selection {
 public:
  struct run {
    std::uint64_t position = 0;
    std::uint64_t count = 0;
  };

  static constexpr std::size_t most_listed_runs = std::size_t{1} << 22U;

  explicit selection(run whole) : size_(whole.count), runs_(1), first_(whole.position), run_values_(whole.count) {}
  /// The hyperslabs lie within the shape and apart. Gives nothing if there are several, with too many runs in all.
  static std::optional<selection> of(std::span<const hyperslab> slabs, const extents& shape);

  [[nodiscard]] std::uint64_t size() const noexcept { return size_; }
  [[nodiscard]] std::uint64_t runs() const noexcept { return runs_; }
  /// The value with this ordinal, and those that follow it without a gap.
  [[nodiscard]] run run_at(std::uint64_t ordinal) const;
  /// How many of the values lie before a position.
  [[nodiscard]] std::uint64_t count_before(std::uint64_t position) const;

 private:
  struct repeat {
    std::uint64_t count;
    std::uint64_t step;
  };
  struct listed_run {
    std::uint64_t ordinal;
    run values;
  };

  selection(const hyperslab& slab, const extents& shape);

  std::uint64_t size_ = 1;
  std::uint64_t runs_ = 1;
  std::uint64_t first_ = 0;
  std::uint64_t run_values_ = 1;
  std::vector<repeat> repeats_;     // Of the first run, the innermost first.
  std::vector<listed_run> listed_;  // In place of the three above, for several hyperslabs.
};

}  // namespace sluice::hdf5::detail
