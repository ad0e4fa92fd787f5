#pragma once

// The kernels that bring a chunk's items of one key together. They need no types, and read the number of items on the
// device.

#include <span>

#include "sluice/device/call.hpp"
#include "sluice/kernels/key_groups.hpp"

namespace sluice::detail {

/// Gives out arrays of scratch memory, one after another. Without the memory it only adds up their sizes.
struct scratch_layout {
  void* memory = nullptr;
  std::size_t bytes = 0;

  template <class T>
  T* take(std::size_t count) {
    T* const first = memory == nullptr ? nullptr : reinterpret_cast<T*>(static_cast<std::byte*>(memory) + bytes);
    bytes += divide_up(count * sizeof(T), 256) * 256;
    return first;
  }
};

/// `total_bytes` is zero if no group needs a total of its own. A shorter chunk takes no more room. Throws `usage_error`
/// for more items than 32-bit indices allow.
key_groups lay_out_groups(const keyed_chunk& chunk, bool sorts, std::size_t total_bytes, scratch_layout& room);

/// Launches the kernel that finds and totals the groups of a slice, which has at most so many items.
using slice_launcher = std::function<void(unsigned slice, std::size_t items)>;

// These two also check the keys and the times, and do not touch the state.

/// For a table that is not direct. Without a sort, the groups then have their totals.
void number_groups(const key_groups& groups, std::span<const std::byte> identity, const slice_launcher& total_slice,
                   cuda_stream stream);
void sort_rows(const key_groups& groups, cuda_stream stream);

/// Sets the groups' `starts`, `entries` and `fresh_before`, and the `banks`.
void look_up_groups(const key_groups& groups, cuda_stream stream);

}  // namespace sluice::detail
