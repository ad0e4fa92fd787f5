#pragma once

#include <cstddef>

namespace sluice::detail {

/// Uploads what a pinned buffer holds, and leaves a download in its place. Either may be empty.
struct piece_exchange {
  std::byte* host = nullptr;  ///< Aligned to 16 bytes, with room up to the next multiple of 16.
  std::byte* up_to = nullptr;
  const std::byte* down_from = nullptr;
  unsigned up_bytes = 0;
  unsigned down_bytes = 0;
};

}  // namespace sluice::detail
