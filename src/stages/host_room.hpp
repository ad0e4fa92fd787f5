#pragma once

#include <memory>
#include <new>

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

/// Calls `take(values, first, count)` for each block of a chunk's values, unless the run stops.
template <class Take>
void for_each_block(const bound_input& from, const call& arguments, std::size_t block, const Take& take) {
  host_room room(block * from.value_bytes);
  for (std::size_t first = 0; first < from.size(arguments) && !arguments.stop.stop_requested(); first += block) {
    const std::size_t count = least_of(block, from.size(arguments) - first);
    take(from.read(arguments, static_cast<std::ptrdiff_t>(first), count, room.data()), first, count);
  }
}

/// Writes `count` of the input's values to `to`, which is where they may lie already.
inline void copy_input(const bound_input& from, const call& arguments, std::ptrdiff_t first, std::size_t count,
                       void* to) {
  const void* const values = from.read(arguments, first, count, to);
  if (values != to) std::memcpy(to, values, count * from.value_bytes);
}

}  // namespace sluice::detail
