#pragma once

#include "sluice/detail/launchers.hpp"

namespace sluice::detail {

/// A search that is still to be connected, with its operands. `values` is a second input, whose operands follow those
/// of the first.
std::pair<stage, std::vector<operand>> search_stage_for(const stage_input& input, const stage_input* values,
                                                        const port& record, const search_options& options,
                                                        std::unique_ptr<const search_code> code,
                                                        const gpu_code& kernels);

}  // namespace sluice::detail
