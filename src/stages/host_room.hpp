#pragma once

#include <cstring>
#include <memory>
#include <new>
#include <utility>

#include "sluice/detail/stage_input.hpp"
#include "sluice/kernels/tuning.hpp"

namespace sluice::detail {

/// Memory for values of any type, which starts unset. A block of it lies on the stack.
class host_room {
 public:
  static constexpr std::size_t alignment = 256;

  explicit host_room(std::size_t bytes)
      : large_(bytes > sizeof small_ ? new(std::align_val_t{alignment}) std::byte[bytes] : nullptr) {}

  [[nodiscard]] std::byte* data() { return large_ ? large_.get() : small_; }

 private:
  struct release {
    void operator()(std::byte* bytes) const { ::operator delete[](bytes, std::align_val_t{alignment}); }
  };

  alignas(alignment) std::byte small_[cpu_fold_tuning::block_bytes];
  std::unique_ptr<std::byte, release> large_;
};

/// How many values of a size make a block that stays in L1.
inline std::size_t values_in_block(std::size_t value_bytes) {
  return value_bytes < cpu_fold_tuning::block_bytes ? cpu_fold_tuning::block_bytes / value_bytes : 1;
}

/// Calls `take(first, end, is_absent)` for each stretch of a call's items [first, end) that are absent, or are not.
template <class Take>
void for_each_stretch(const call& arguments, std::size_t first, std::size_t end, const Take& take) {
  const std::uint8_t* const absent = arguments.absent;
  while (first < end) {
    const bool is_absent = absent != nullptr && absent[first] != 0;
    const void* const other = absent != nullptr ? std::memchr(absent + first, is_absent ? 0 : 1, end - first) : nullptr;
    const std::size_t next = other != nullptr ? static_cast<const std::uint8_t*>(other) - absent : end;
    take(std::exchange(first, next), next, is_absent);
  }
}

/// Calls `take(values, first, count)` for each block of the values [first, end), unless the run stops.
template <class Take>
void for_blocks_in(const bound_input& from, const call& arguments, std::size_t first, std::size_t end,
                   std::size_t block, const Take& take) {
  host_room room(block * from.value_bytes);
  for (; first < end && !arguments.stop.stop_requested(); first += block) {
    const std::size_t count = least_of(block, end - first);
    take(from.read(arguments, static_cast<std::ptrdiff_t>(first), count, room.data()), first, count);
  }
}

/// The same for all of a chunk's values.
template <class Take>
void for_each_block(const bound_input& from, const call& arguments, std::size_t block, const Take& take) {
  for_blocks_in(from, arguments, 0, from.size(arguments), block, take);
}

/// The same for those that are not absent.
template <class Take>
void for_each_present_block(const bound_input& from, const call& arguments, std::size_t block, const Take& take) {
  const std::size_t width = from.width.divisor();
  for_each_stretch(arguments, 0, arguments.in.get().count, [&](std::size_t first, std::size_t end, bool is_absent) {
    if (!is_absent) for_blocks_in(from, arguments, first * width, end * width, block, take);
  });
}

/// Writes `count` of the input's values to `to`, which is where they may lie already.
inline void copy_input(const bound_input& from, const call& arguments, std::ptrdiff_t first, std::size_t count,
                       void* to) {
  const void* const values = from.read(arguments, first, count, to);
  if (values != to) std::memcpy(to, values, count * from.value_bytes);
}

}  // namespace sluice::detail
