// Finds what each operation depends on.
#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "plan/passes.hpp"

namespace sluice::detail {
namespace {

std::vector<region> touched_with_aliases(const execution_plan& plan, const operation& each) {
  std::vector<region> touched = each.touched();
  const bool overwrites_input = plan.asked.in_place && std::ranges::any_of(touched, [&](const region& part) {
                                  return part.writes && plan.buffers[part.buffer].home == home::caller;
                                });
  if (overwrites_input) {
    for (const input_place& input : plan.inputs) touched.push_back({.buffer = input.buffer, .writes = true});
  }
  return touched;
}

task task_for(const execution_plan& plan, int index, const hardware& on) {
  const operation& each = plan.operations[index];
  task next{.operation = index, .is_copy = each.what == operation::kind::copy};
  next.on_host = each.what == operation::kind::host;
  // A lone copy engine works in order, so a download that waits there for its kernel would hold up every upload.
  next.host_waits = next.on_host || (next.is_copy && each.way == direction::down && on.device.copy_engines == 1 &&
                                     plan.asked.front_end != front_end::enqueue);
  if (each.code != nullptr) next.branch = each.code->stream;
  if (next.branch >= most_branches) {
    throw usage_error(fmt::format("stage '{}' is pinned to stream {}; a chunk's streams are numbered 0 to {}",
                                  each.name, *next.branch, most_branches - 1));
  }
  if (on.device.is_host()) next.branch = 0;
  return next;
}

}  // namespace

/// A reader needs the buffer's last writer; a writer needs that one and every reader since.
std::vector<task> derive_tasks(const execution_plan& plan, const hardware& on) {
  std::vector<task> tasks;
  std::vector<int> writer(plan.buffers.size(), none);
  std::vector<std::vector<int>> readers(plan.buffers.size());
  for (int index = 0; index < std::ssize(plan.operations); ++index) {
    std::set<int> needs;
    for (const region& part : touched_with_aliases(plan, plan.operations[index])) {
      needs.insert(writer[part.buffer]);
      if (part.writes) {
        needs.insert(readers[part.buffer].begin(), readers[part.buffer].end());
        readers[part.buffer].clear();
        writer[part.buffer] = index;
      } else {
        readers[part.buffer].push_back(index);
      }
    }
    needs.erase(none);
    needs.erase(index);
    tasks.push_back(task_for(plan, index, on));
    tasks.back().needs.assign(needs.begin(), needs.end());
  }
  return tasks;
}

}  // namespace sluice::detail
