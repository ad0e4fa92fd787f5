#pragma once

#include <cstddef>

namespace sluice::detail {

/// Copies to memory that this core will not read soon. Large copies bypass the cache, and others see them once the
/// copier has ended.
class streaming_copier {
 public:
  streaming_copier() = default;
  streaming_copier(const streaming_copier&) = delete;
  streaming_copier& operator=(const streaming_copier&) = delete;
  ~streaming_copier();

  void copy(std::byte* to, const std::byte* from, std::size_t bytes) noexcept;
};

}  // namespace sluice::detail
