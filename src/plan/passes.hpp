#pragma once

// The passes that build a plan, for the mode, chunk and pieces that it already has. They run from `lower` to
// `partition`.

#include <boost/dynamic_bitset.hpp>

#include "plan/plan.hpp"

namespace sluice::detail {

using index_set = boost::dynamic_bitset<>;

/// The most streams that the branches of one chunk use.
inline constexpr unsigned most_branches = 8;

/// Something to put on a stream. Tasks are listed so that each comes after all that it needs.
struct task {
  int operation = none;
  std::vector<int> needs;  ///< Indices of tasks.
  std::optional<unsigned> branch;
  bool is_copy = false;
  bool host_waits = false;  ///< The host waits for what it needs before issuing it.
  bool on_host = false;     ///< It uses no stream.
};

/// For each task, all that it needs, directly or not.
std::vector<index_set> ancestors_of(const std::vector<task>& tasks);

/// Gives independent tasks different streams, and derives the fewest event waits that order the rest. The steps
/// fork from branch 0 and join it again. New events are counted in `plan`.
std::vector<step> assign_streams(const std::vector<task>& tasks, execution_plan& plan);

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
