#pragma once

#include "jit/stages.hpp"

namespace sluice::jit {

wire add_scan_axis(const input& values, const reducer_choice& reducer, int axis);

}  // namespace sluice::jit
