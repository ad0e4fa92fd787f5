#include <algorithm>
#include <numeric>

#include "plan/passes.hpp"

namespace sluice::detail {
namespace {

std::vector<unsigned> choose_branches(const std::vector<task>& tasks) {
  const std::vector<index_set> ancestors = ancestors_of(tasks);
  std::vector<unsigned> branches(tasks.size());
  std::vector<int> last_kernel(most_branches, none);
  for (std::size_t index = 0; index < tasks.size(); ++index) {
    const task& next = tasks[index];
    if (next.on_host) continue;
    // A stream costs nothing if this task has to wait for the last kernel on it anyway.
    const auto is_free = [&](int last) { return last == none || ancestors[index].test(last); };
    unsigned branch = next.needs.empty() ? 0 : branches[std::ranges::max(next.needs)];
    // A join goes on the lowest of its branches, so that the chunk tends to end on its main stream.
    for (const int need : next.needs) {
      if (branches[need] < branch && last_kernel[branches[need]] == need) branch = branches[need];
    }
    if (next.branch) {
      branch = *next.branch;
    } else if (!next.is_copy && !is_free(last_kernel[branch])) {
      auto found = std::ranges::find_if(last_kernel, is_free);
      if (found == last_kernel.end()) found = std::ranges::min_element(last_kernel);
      branch = static_cast<unsigned>(found - last_kernel.begin());
    }
    branches[index] = branch;
    if (!next.is_copy) last_kernel[branch] = static_cast<int>(index);
  }
  return branches;
}

}  // namespace

std::vector<index_set> ancestors_of(const std::vector<task>& tasks) {
  std::vector<index_set> ancestors(tasks.size(), index_set(tasks.size()));
  for (std::size_t index = 0; index < tasks.size(); ++index) {
    for (const int need : tasks[index].needs) {
      ancestors[index] |= ancestors[need];
      ancestors[index].set(need);
    }
  }
  return ancestors;
}

std::vector<step> assign_streams(const std::vector<task>& tasks, execution_plan& plan) {
  const std::vector<unsigned> branches = choose_branches(tasks);
  // Step 0 is the fork, task i is step i + 1, and the last step is the join.
  const std::size_t count = tasks.size() + 2;
  std::vector<step> steps(count);
  std::vector<index_set> finished_by(count, index_set(count));  // What has surely ended once a step has.
  std::vector<index_set> ordered_on(most_branches, index_set(count));
  index_set seen_by_host(count);
  finished_by[0].set(0);
  ordered_on[0].set(0);

  // Latest first, because waiting for a late step often implies the earlier ones.
  const auto add_waits = [&](std::vector<int> needed, index_set& known, std::vector<int>& waits) {
    std::ranges::sort(needed, std::greater());
    for (const int earlier : needed) {
      if (known.test(earlier)) continue;
      if (steps[earlier].record == none) steps[earlier].record = plan.events++;
      waits.push_back(steps[earlier].record);
      known |= finished_by[earlier];
    }
  };

  for (std::size_t index = 0; index < tasks.size(); ++index) {
    const task& next = tasks[index];
    step& at = steps[index + 1];
    at = {next.operation, branches[index]};
    plan.branches = std::max(plan.branches, at.branch + 1);
    std::vector<int> needed = next.needs;
    for (int& need : needed) ++need;
    if (next.host_waits) add_waits(needed, seen_by_host, at.host_waits);
    if (next.on_host) {
      seen_by_host.set(index + 1);
      continue;
    }
    index_set& known = ordered_on[at.branch];
    known |= seen_by_host;
    needed.push_back(0);
    add_waits(needed, known, at.waits);
    known.set(index + 1);
    finished_by[index + 1] = known;
  }

  std::vector<int> everything(tasks.size());
  std::iota(everything.begin(), everything.end(), 1);
  ordered_on[0] |= seen_by_host;
  add_waits(everything, ordered_on[0], steps.back().waits);
  std::erase_if(steps, [](const step& at) { return at.operation == none && at.waits.empty() && at.record == none; });
  return steps;
}

}  // namespace sluice::detail
