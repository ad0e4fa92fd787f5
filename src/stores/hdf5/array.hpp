#pragma once

#include <memory>
#include <optional>
#include <span>

#include "sluice/io/sample_type.hpp"
#include "sluice/runtime/stored_form.hpp"
#include "stores/hdf5/library.hpp"

namespace sluice::hdf5::detail {

/// The samples of a dataset, or of several. Any number of threads may read them.
class array {
 public:
  virtual ~array() = default;

  /// Whole samples, in C order and native byte order.
  virtual void read_values(std::uint64_t first, std::span<std::byte> into) = 0;
  /// As that of a `stored_form`, if there are `frames`.
  [[nodiscard]] virtual std::unique_ptr<packet> pack(std::uint64_t offset, std::size_t bytes) = 0;

  std::string title;  ///< For messages.
  extents shape;
  std::size_t first_axis = 0;  ///< The stored axis that has been moved to the front of `shape`.
  io::sample_type type = io::sample_type::u8;
  std::optional<frame_sizes> frames;
};

}  // namespace sluice::hdf5::detail
