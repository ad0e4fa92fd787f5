#pragma once

// Arrays whose axes lie in another order than they are read in. Each needs random access.

#include <vector>

#include "io/bytes/input.hpp"

namespace sluice::io::detail {

/// Presents an array in Fortran order in C order.
input_ptr in_c_order(const input_ptr& items, const std::vector<std::uint64_t>& shape, std::size_t item_bytes);

/// Presents an array in C order as NumPy's `moveaxis(array, axis, 0)` does.
input_ptr with_axis_first(const input_ptr& items, const std::vector<std::uint64_t>& shape, std::size_t axis,
                          std::size_t item_bytes);

}  // namespace sluice::io::detail
