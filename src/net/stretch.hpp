#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "sluice/runtime/endpoint.hpp"

namespace sluice::net::detail {

/// The payloads of one sequence number, one part after another. A layout without parts has one in each stretch.
struct stretch {
  std::int64_t index = 0;      ///< Its sequence number, unwrapped and in steps.
  std::span<std::byte> bytes;  ///< In a lent slot, or in `memory`.
  std::vector<bool> came;      ///< For each part.
  std::size_t parts_came = 0;
  unsigned copies_under_way = 0;
  source::time_point arrived;  ///< Of its latest part.

  // Set when it is sealed.
  std::uint64_t fill_before = 0;  ///< The bytes that stand for the stretches lost just before it.
  bool is_absent = false;

  /// Where it lies unless it is in a slot. It is allocated at the first use, and kept for later stretches.
  std::unique_ptr<std::byte[]> memory;
  std::size_t memory_bytes = 0;

  [[nodiscard]] bool is_whole() const { return parts_came == came.size(); }
  [[nodiscard]] bool is_in_slot() const { return bytes.data() != memory.get(); }

  std::span<std::byte> own(std::size_t size) {
    if (size > memory_bytes) {
      memory = std::make_unique_for_overwrite<std::byte[]>(size);
      memory_bytes = size;
    }
    return {memory.get(), size};
  }
};

}  // namespace sluice::net::detail
