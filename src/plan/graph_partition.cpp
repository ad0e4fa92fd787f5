// Groups the stretches of a job that can be replayed into graphs, and gives the plan its steps.
#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "plan/passes.hpp"

namespace sluice::detail {
namespace {

/// Why an operation stays outside the graphs, or null if it need not.
const char* obstacle_to_capture(const execution_plan& plan, const task& candidate) {
  const operation& each = plan.operations[candidate.operation];
  if (candidate.host_waits || each.only_if_stale) return "the host takes part in it";
  if (each.state || (each.code != nullptr && !each.code->state.empty())) return "it carries state from chunk to chunk";
  if (std::ranges::any_of(each.touched(), [](const region& part) { return part.period != 0; })) {
    return "it reads a long history, whose address changes";
  }
  if (each.code != nullptr && !each.code->launches.capturable) return "it does not declare that it can be captured";
  const bool one_chunk = plan.asked.items && *plan.asked.items <= plan.chunk;
  const bool moves = std::ranges::any_of(each.regions, [&](const region& part) {
    const buffer& used = plan.buffers[part.buffer];
    return used.home == home::caller && (used.on_host || !one_chunk);
  });
  return moves ? "it works on the caller's array, whose address changes" : nullptr;
}

/// Operations of one odd level form a graph. What the host waits for comes as late as it can.
std::vector<int> levels_of(execution_plan& plan, const std::vector<task>& tasks) {
  std::vector<int> levels(tasks.size());
  for (std::size_t index = 0; index < tasks.size(); ++index) {
    for (const int need : tasks[index].needs) {
      levels[index] = std::max(levels[index], levels[need] + (tasks[need].host_waits ? 1 : 0));
    }
    const operation& each = plan.operations[index];
    const char* obstacle = plan.mode == mode::graph ? obstacle_to_capture(plan, tasks[index]) : "";
    if (levels[index] % 2 != (obstacle == nullptr ? 1 : 0)) ++levels[index];
    if (plan.mode == mode::graph && obstacle != nullptr && each.vertex != none && each.phase == 0) {
      plan.reasons.push_back(fmt::format("stage '{}' falls back to streams: {}", each.name, obstacle));
    }
  }
  return levels;
}

/// A task with its needs renumbered by `place`, and those without a place dropped.
task renumbered(task moved, const std::vector<int>& place) {
  for (int& need : moved.needs) need = place[need];
  std::erase(moved.needs, none);
  return moved;
}

/// Adds the graph operation that holds `members`, and returns its task.
task group(execution_plan& plan, const std::vector<task>& tasks, const std::vector<int>& members) {
  std::vector<int> place(tasks.size(), none);
  std::vector<task> inner;
  task whole{.operation = static_cast<int>(plan.operations.size()), .branch = 0};
  for (const int member : members) {
    place[member] = static_cast<int>(inner.size());
    inner.push_back(renumbered(tasks[member], place));
    whole.needs.insert(whole.needs.end(), tasks[member].needs.begin(), tasks[member].needs.end());
  }
  std::string name = "graph of ";
  constexpr std::size_t most_named = 6;
  for (std::size_t index = 0; index < std::min(members.size(), most_named); ++index) {
    name += (index == 0 ? "" : ", ") + plan.operations[members[index]].name;
  }
  if (members.size() > most_named) name += fmt::format(" and {} more", members.size() - most_named);
  std::set<int> moving;
  for (const int member : members) {
    for (const region& part : plan.operations[member].regions) {
      const home where = plan.buffers[part.buffer].home;
      if (where == home::caller || where == home::lane ||
          std::ranges::count(plan.inputs, part.buffer, &input_place::buffer) != 0) {
        moving.insert(part.buffer);
      }
    }
  }
  std::vector<step> steps = assign_streams(inner, plan);
  plan.operations.push_back({.what = operation::kind::graph,
                             .name = name,
                             .inner = std::move(steps),
                             .moving = {moving.begin(), moving.end()}});
  return whole;
}

}  // namespace

void partition(execution_plan& plan, const std::vector<task>& tasks) {
  std::map<int, std::vector<int>> by_level;
  const std::vector<int> levels = levels_of(plan, tasks);
  for (int index = 0; index < std::ssize(tasks); ++index) by_level[levels[index]].push_back(index);

  std::vector<task> outer;
  std::vector<int> place(tasks.size(), none);
  for (auto& [level, members] : by_level) {
    if (level % 2 == 1) {
      outer.push_back(renumbered(group(plan, tasks, members), place));
      for (const int member : members) place[member] = static_cast<int>(outer.size()) - 1;
      continue;
    }
    std::ranges::stable_sort(members, {}, [&](int member) { return tasks[member].host_waits; });
    for (const int member : members) {
      place[member] = static_cast<int>(outer.size());
      outer.push_back(renumbered(tasks[member], place));
    }
  }
  plan.steps = assign_streams(outer, plan);
}

}  // namespace sluice::detail
