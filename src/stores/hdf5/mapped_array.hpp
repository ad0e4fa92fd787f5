#pragma once

#include "codecs/buffer_pool.hpp"
#include "stores/hdf5/array.hpp"
#include "stores/hdf5/selection.hpp"

namespace sluice::hdf5::detail {

/// The values that are selected of a source go, in their order, to as many places of another array.
struct mapping {
  std::shared_ptr<array> source;
  selection from;
  selection to;
};

/// An array whose values lie in others of its type: a virtual dataset, or a series of datasets. Where the sources'
/// stretches are long and leave no gap, their compressed chunks cross the link as those of one dataset do.
class mapped_array final : public array {
 public:
  /// Later mappings cover earlier ones, and where there is none the array has the value `fill`.
  mapped_array(std::string its_title, extents its_shape, io::sample_type its_type, std::vector<mapping> mappings,
               std::vector<std::byte> fill, buffer_pool buffers);

  void read_values(std::uint64_t first, std::span<std::byte> into) override;
  [[nodiscard]] std::unique_ptr<packet> pack(std::uint64_t offset, std::size_t bytes) override;

 private:
  struct reach {
    std::uint64_t first;
    std::uint64_t furthest_end;  // Of this mapping and of those that start earlier.
    const mapping* of;
  };
  /// Values that follow each other both here and in a source.
  struct stretch {
    std::uint64_t position;
    std::uint64_t count;
    array* source;
    std::uint64_t source_position;
  };

  [[nodiscard]] bool list_stretches();
  [[nodiscard]] std::optional<frame_sizes> joined_frames() const;
  void gather(const mapping& each, std::uint64_t ordinal, std::uint64_t end, std::byte* to);
  void read_mapping(const mapping& each, std::uint64_t first, std::span<std::byte> into);

  std::vector<mapping> mappings_;
  std::vector<std::byte> fill_;
  buffer_pool buffers_;
  std::size_t value_bytes_;
  std::vector<reach> reaches_;      // By their first positions.
  std::vector<stretch> stretches_;  // By their positions. Empty unless they are few, and hold each value once.
};

}  // namespace sluice::hdf5::detail
