#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "sluice/runtime/endpoint.hpp"

namespace sluice::net::detail {

/// The threads of several ports take turns at the assembler, and each line that two of them write costs a miss.
inline constexpr std::size_t cache_line_bytes = 64;

/// A set of part numbers. The first 64 need no memory of their own.
class part_set {
 public:
  void clear(std::size_t parts) {
    first_ = 0;
    rest_.assign((parts - 1) / 64, 0);
  }
  void insert(std::size_t part) { (part < 64 ? first_ : rest_[part / 64 - 1]) |= std::uint64_t{1} << part % 64; }
  [[nodiscard]] bool contains(std::size_t part) const {
    return ((part < 64 ? first_ : rest_[part / 64 - 1]) >> part % 64 & 1U) != 0;
  }

  bool operator==(const part_set&) const = default;

 private:
  std::uint64_t first_ = 0;
  std::vector<std::uint64_t> rest_;
};

/// The payloads of one sequence number, one part after another. A layout without parts has one in each stretch.
/// What a datagram's arrival needs of it lies in its first cache line.
struct alignas(cache_line_bytes) stretch {
  std::int64_t index = 0;      ///< Its sequence number, unwrapped and in steps.
  std::span<std::byte> bytes;  ///< In a lent slot, or in `memory`.
  source::time_point arrived;  ///< Of its latest part.
  std::uint32_t parts = 0;
  std::uint32_t parts_came = 0;
  std::uint32_t copies_under_way = 0;
  bool is_in_slot = false;
  part_set came;

  std::size_t mark = 0;  ///< Of its payload, if it has no parts.

  // Set when it is sealed.
  std::uint64_t fill_before = 0;  ///< The bytes that stand for the stretches lost just before it.
  bool is_absent = false;

  /// Where it lies unless it is in a slot. It is allocated at the first use, and kept for later stretches.
  std::unique_ptr<std::byte[]> memory;
  std::size_t memory_bytes = 0;

  [[nodiscard]] bool is_whole() const { return parts_came == parts; }

  std::span<std::byte> own(std::size_t size) {
    if (size > memory_bytes) {
      memory = std::make_unique_for_overwrite<std::byte[]>(size);
      memory_bytes = size;
    }
    return {memory.get(), size};
  }
};

}  // namespace sluice::net::detail
