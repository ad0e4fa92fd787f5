#pragma once

// For a CPU entry that reads each value several times, and so computes an expression once beforehand.

#include "sluice/detail/cpu_loops.hpp"
#include "stages/host_room.hpp"

namespace sluice::detail {

/// Where the chunk's first value lies, among the values [first, end). `room` is null for an input that is stored.
inline const std::byte* stored_values(const bound_input& from, const call& arguments, std::ptrdiff_t first,
                                      std::ptrdiff_t end, std::byte* room) {
  if (room == nullptr) return from.read(arguments, 0, 0, nullptr);
  spread_over(arguments, end - first, 1U << 15U, [&](std::size_t begin, std::size_t stop) {
    copy_input(from, arguments, first + static_cast<std::ptrdiff_t>(begin), stop - begin,
               room + begin * from.value_bytes);
  });
  return room - first * static_cast<std::ptrdiff_t>(from.value_bytes);
}

}  // namespace sluice::detail
