#pragma once

// The passes that build a plan, in their order, for the mode, chunk and pieces that it already has.

#include "plan/assign_streams.hpp"

namespace sluice::detail {

/// Fills in buffers and operations.
void lower(execution_plan& plan, const hardware& on);
/// One task for each operation, with what it needs by what it reads and writes.
std::vector<task> derive_tasks(const execution_plan& plan, const hardware& on);
/// Gives each buffer its offset.
void lay_out_buffers(execution_plan& plan, const std::vector<task>& tasks);
/// Groups what can be replayed into graphs, and gives the plan its steps.
void partition(execution_plan& plan, const std::vector<task>& tasks);

/// The whole plan of mode `resident`. Throws `usage_error`, naming the stage, if the pipeline does not fit.
execution_plan plan_resident(const graph& source, const request& asked, const hardware& on);

}  // namespace sluice::detail
