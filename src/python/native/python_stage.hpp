#pragma once

#include "sluice/plan/stage.hpp"

namespace sluice::binding {

/// Completes and connects a stage that calls a `PythonStage` of _stage.py. Its rate has a 1 on one side.
detail::wire add_python_stage(std::uint64_t callback, detail::stage declared, std::vector<detail::operand> operands);

}  // namespace sluice::binding
