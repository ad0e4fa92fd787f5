#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "sluice/runtime/endpoint.hpp"

namespace sluice::io::detail {

/// Presents an array in Fortran order, which needs random access, in C order.
std::unique_ptr<source> in_c_order(std::unique_ptr<source> items, const std::vector<std::uint64_t>& shape,
                                   std::size_t item_bytes);

}  // namespace sluice::io::detail
