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

/// How a definition known at run time became stages, which decides the form of what they carry. The Python package and
/// the command line resume a checkpoint with the stages that made it.
enum class lowering : std::uint8_t {
  unfused,  ///< That of versions 1 and 2.
  first,    ///< The Python package's in version 1.
  fused,
};

struct checkpoint_origin {
  std::uint64_t version;  ///< Of its format.
  std::uint64_t fingerprint;
  detail::lowering lowering;
};

checkpoint_origin origin_of_checkpoint(std::span<const std::byte> bytes);

}  // namespace detail
}  // namespace sluice
