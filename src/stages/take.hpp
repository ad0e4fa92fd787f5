#pragma once

// What `take` and `concatenate` do to a chunk. It is a matrix with a row for each index of the axes before theirs, and
// a row is a number of places of equal size, each of which is copied from the same row of a source.

#include "sluice/device/call.hpp"
#include "sluice/support/element_type.hpp"

namespace sluice::detail {

struct take_source {
  const std::byte* values;
  std::uint32_t places;  ///< In each of its rows.
  bool is_table;         ///< It has the rows of one item.
};

struct take_indices {
  const void* values = nullptr;  ///< Null if the places of the sources follow one another.
  element_type type = element_type::u32;
  bool vary = false;  ///< Each item has its own.

  /// Calls `use(pointer)` with their type.
  template <class Use>
  SLUICE_FN void visit(const Use& use) const {
    switch (type) {
      case element_type::u8: return use(static_cast<const std::uint8_t*>(values));
      case element_type::i8: return use(static_cast<const std::int8_t*>(values));
      case element_type::u16: return use(static_cast<const std::uint16_t*>(values));
      case element_type::i16: return use(static_cast<const std::int16_t*>(values));
      case element_type::u32: return use(static_cast<const std::uint32_t*>(values));
      case element_type::i32: return use(static_cast<const std::int32_t*>(values));
      case element_type::u64: return use(static_cast<const std::uint64_t*>(values));
      default: return use(static_cast<const std::int64_t*>(values));
    }
  }
};

/// An index from the front, or `places` and more if it lies outside.
template <class Index>
SLUICE_FN std::uint32_t place_of(Index index, std::uint32_t places) {
  using wide = std::conditional_t<sizeof(Index) == 8, std::uint64_t, std::uint32_t>;
  auto place = static_cast<wide>(index);  // NOLINT(bugprone-signed-char-misuse)
  if constexpr (std::is_signed_v<Index>) place += index < 0 ? places : 0;
  return static_cast<std::uint32_t>(least_of<wide>(place, places));
}

struct take_chunk {
  extent_ref items;
  std::size_t item_rows;
  std::size_t places;  ///< In a row of the result.
  std::size_t place_bytes;
  std::byte* out;
  take_indices indices;
  // Only an item that is present, and that belongs to this range, can fail the run.
  const std::uint8_t* absent;
  std::size_t lead_in;
  fault_flag fault;

  SLUICE_FN void report_index(std::size_t item) const {
    if (item >= lead_in && (absent == nullptr || absent[item] == 0)) fault.raise(items.get().position + item);
  }
};

/// There is one source if there are indices. It is null in a build without CUDA.
extern void (*const take_on_gpu)(const take_chunk& chunk, std::span<const take_source> sources, cuda_stream stream);

}  // namespace sluice::detail
