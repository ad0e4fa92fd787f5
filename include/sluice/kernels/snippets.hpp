#pragma once

#include "sluice/kernels/searches.hpp"

namespace sluice::detail {

/// What a snippet starts with, as a `hit` does.
struct snippet_head {
  std::uint64_t position;
  std::uint32_t channel;
  std::uint32_t bin;
};

/// Searches booleans, and writes only the head of each record. All threads then share the copying of the values.
struct head_search {
  static constexpr bool looks_around = false;

  search_arguments given;
  std::size_t record_bytes;

  SLUICE_FN static unsigned count(std::uint8_t passes, std::size_t) { return passes != 0 ? 1 : 0; }
  SLUICE_FN unsigned write(std::uint8_t, std::size_t index, std::uint64_t place) const {
    const auto found = record_of<hit<nothing>>(nothing(), given, index);
    *reinterpret_cast<snippet_head*>(static_cast<std::byte*>(given.out) + place * record_bytes) = {
        found.position, found.channel, found.bin};
    return 1;
  }
};

}  // namespace sluice::detail
