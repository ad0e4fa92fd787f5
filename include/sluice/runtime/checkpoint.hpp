#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace sluice {

/// Where a checkpoint stands.
struct checkpoint_info {
  std::uint64_t position = 0;          ///< Of the next input item.
  std::vector<std::uint64_t> outputs;  ///< How many items each output had by then. A summary had none.
};

/// Throws `usage_error` if the bytes are no checkpoint, are damaged or cut, or come from a later release.
checkpoint_info inspect_checkpoint(std::span<const std::byte> bytes);

namespace detail {

struct checkpoint_origin {
  std::uint64_t version;  ///< Of its format.
  std::uint64_t fingerprint;
};

checkpoint_origin origin_of_checkpoint(std::span<const std::byte> bytes);

}  // namespace detail
}  // namespace sluice
