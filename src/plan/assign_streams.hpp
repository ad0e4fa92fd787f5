#pragma once

#include <optional>
#include <vector>

#include "plan/index_set.hpp"
#include "plan/plan.hpp"

namespace sluice::detail {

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

}  // namespace sluice::detail
