#pragma once

// Turns stored values into numbers of another type, on a device or on the host.

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "sluice/plan/stage.hpp"

namespace sluice::detail {

/// Whether every value of `from` is one of `to`. A real value is not taken for a complex one.
bool widens_exactly(element_type from, element_type to);

/// `to` is a floating-point type, or one that `from` widens to. A real value may become a complex one.
struct decoding {
  element_type from = element_type::opaque;
  element_type to = element_type::opaque;
  scaling scale;  ///< For a floating-point `to`.

  bool operator==(const decoding&) const = default;
};

/// A stage that gives the decoded values of a signal whose bytes are `how.from`, in the form of `result`.
wire add_decoding(const wire& stored, const decoding& how, const port& result);

/// Decodes on the calling thread. Neither side need be aligned.
void decode(const decoding& how, std::span<const std::byte> stored, void* to);

/// The value of each component.
void decode_components(element_type from, scaling scale, std::span<const std::byte> stored, std::vector<double>& to);

}  // namespace sluice::detail
