#pragma once

#include <bit>

#include "sluice/kernels/tuning.hpp"

namespace sluice::detail {

/// A byte for each value of a block, which vector code can set and a loop can skip eight at a time.
class block_flags {
 public:
  static constexpr std::size_t size = cpu_fold_tuning::block_bytes;

  template <class Test>
  block_flags(std::size_t count, const Test& test) : count_(count) {
    for (std::size_t at = 0; at < count; ++at) flags_[at] = test(at) ? 1 : 0;
    std::memset(flags_ + count, 0, sizeof(std::uint64_t));
  }

  /// The first index from `at` on whose flag is `set`, or the block's size.
  [[nodiscard]] std::size_t next(std::size_t at, bool set) const {
    static_assert(std::endian::native == std::endian::little);
    for (; at < count_; at += sizeof(std::uint64_t)) {
      const std::uint64_t found = set ? word(at) : word(at) ^ 0x0101'0101'0101'0101U;
      if (found != 0) return at + static_cast<std::size_t>(std::countr_zero(found)) / 8;
    }
    return count_;
  }

  /// Lists the indices of the flags that are set, with no branch for each. `to` has room for `size + 8`.
  std::size_t list(std::uint16_t* to) const {
    std::size_t listed = 0;
    for (std::size_t first = 0; first < count_; first += sizeof(std::uint64_t)) {
      if (word(first) == 0) continue;
      for (std::size_t at = first; at < first + sizeof(std::uint64_t); listed += flags_[at++]) {
        to[listed] = static_cast<std::uint16_t>(at);
      }
    }
    return listed;
  }

 private:
  [[nodiscard]] std::uint64_t word(std::size_t at) const {
    std::uint64_t eight = 0;
    std::memcpy(&eight, flags_ + at, sizeof eight);
    return eight;
  }

  std::size_t count_;
  std::uint8_t flags_[size + sizeof(std::uint64_t)];
};

}  // namespace sluice::detail
