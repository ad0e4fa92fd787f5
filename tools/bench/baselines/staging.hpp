#pragma once

// The best way that we know to feed a kernel from pageable memory by hand.

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

namespace bench {

/// Each core takes chunks of 4 MiB. It moves them through two pinned pieces each way, which stay in its cache, with a
/// launch of one block for each piece. A kernel then sees the whole chunk in device memory.
class staging_by_hand {
 public:
  virtual ~staging_by_hand() = default;

  /// Adds up to three inputs, whose length is a multiple of the chunk, into `output` unless that is empty.
  /// Returns the sum of the results' bit patterns.
  virtual std::uint64_t add(const std::vector<std::span<const float>>& inputs, std::span<float> output,
                            std::size_t piece_bytes) = 0;
};

inline constexpr std::size_t staged_chunk_bytes = std::size_t{4} << 20U;

std::unique_ptr<staging_by_hand> open_staging(unsigned threads);

}  // namespace bench
