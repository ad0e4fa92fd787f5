// Finds what each operation depends on, shares buffers whose lives do not overlap, and groups stretches into graphs.
#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "plan/sequence.hpp"
#include "sluice/error.hpp"

namespace sluice::detail {
namespace {

constexpr std::size_t buffer_alignment = 256;

/// Appends `bytes` to a home whose size is `end`, and returns their offset.
std::size_t append(std::size_t& end, std::size_t bytes) {
  return std::exchange(end, end + (bytes + buffer_alignment - 1) / buffer_alignment * buffer_alignment);
}

std::vector<region> touched_with_aliases(const plan& made, const operation& each) {
  std::vector<region> touched = each.touched();
  const bool overwrites_input = made.asked.in_place && std::ranges::any_of(touched, [&](const region& part) {
                                  return part.writes && made.buffers[part.buffer].home == home::caller;
                                });
  if (overwrites_input) {
    for (const int input : made.inputs) touched.push_back({.buffer = input, .writes = true});
  }
  return touched;
}

task task_for(const plan& made, int index, const hardware& on) {
  const operation& each = made.operations[index];
  task next{.operation = index, .is_copy = each.what == operation::kind::copy};
  next.on_host = each.what == operation::kind::host;
  // A lone copy engine works in order, so a download that waits there for its kernel would hold up every upload.
  next.host_waits = next.on_host || (next.is_copy && each.way == direction::down && on.device.copy_engines == 1 &&
                                     made.asked.usage != usage::enqueue);
  if (each.code != nullptr) next.branch = each.code->stream;
  if (next.branch >= most_branches) {
    throw usage_error("stage '" + each.name + "' is pinned to stream " + std::to_string(*next.branch) +
                      "; a chunk's streams are numbered 0 to " + std::to_string(most_branches - 1));
  }
  if (on.device.kind == device_kind::cpu) next.branch = 0;
  return next;
}

/// A reader needs the buffer's last writer; a writer needs that one and every reader since.
std::vector<task> derive_tasks(const plan& made, const hardware& on) {
  std::vector<task> tasks;
  std::vector<int> writer(made.buffers.size(), none);
  std::vector<std::vector<int>> readers(made.buffers.size());
  for (int index = 0; index < std::ssize(made.operations); ++index) {
    std::set<int> needs;
    for (const region& part : touched_with_aliases(made, made.operations[index])) {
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
    tasks.push_back(task_for(made, index, on));
    tasks.back().needs.assign(needs.begin(), needs.end());
  }
  return tasks;
}

/// A buffer takes over another's memory only if it already has to wait for all of that one's users, so sharing
/// adds no dependency.
void lay_out_device_buffers(plan& made, const std::vector<task>& tasks) {
  const std::vector<index_set> ancestors = ancestors_of(tasks);
  std::vector<std::vector<int>> users(made.buffers.size());
  std::vector<bool> lasting(made.buffers.size());
  std::vector<int> by_first_use;
  for (int index = 0; index < std::ssize(made.operations); ++index) {
    for (const region& part : made.operations[index].touched()) {
      if (made.buffers[part.buffer].home != home::device) continue;
      if (users[part.buffer].empty()) by_first_use.push_back(part.buffer);
      users[part.buffer].push_back(index);
      if (made.operations[index].only_if_stale) lasting[part.buffer] = true;
    }
  }

  struct storage {
    std::size_t bytes = 0;
    std::vector<int> tenants;
  };
  std::vector<storage> storages;
  for (const int id : by_first_use) {
    const std::size_t bytes = made.buffers[id].bytes;
    const auto misfit = [&](const storage& each) { return std::max(each.bytes, bytes) - std::min(each.bytes, bytes); };
    const index_set& before = ancestors[users[id].front()];
    storage* best = nullptr;
    for (storage& each : storages) {
      const int tenant = each.tenants.back();
      if (lasting[id] || lasting[tenant] || (best != nullptr && misfit(*best) <= misfit(each))) continue;
      if (std::ranges::all_of(users[tenant], [&](int user) { return before.contains(user); })) best = &each;
    }
    if (best == nullptr) best = &storages.emplace_back();
    best->bytes = std::max(best->bytes, bytes);
    best->tenants.push_back(id);
  }
  for (const storage& each : storages) {
    const std::size_t offset = append(made.slot_device_bytes, each.bytes);
    for (const int tenant : each.tenants) made.buffers[tenant].offset = offset;
  }
}

void lay_out_other_buffers(plan& made) {
  for (buffer& each : made.buffers) {
    if (each.home == home::pinned) each.offset = append(made.slot_pinned_bytes, each.bytes);
    if (each.home == home::lane) each.offset = append(made.lane_bytes, each.bytes);
    if (each.home == home::shared) each.offset = append(made.shared_bytes, each.bytes);
  }
  if ((made.independent || made.asked.ranged) && !made.merged_states.empty()) {
    made.state_mirror = static_cast<int>(made.buffers.size());
    made.buffers.push_back({home::pinned, true, made.lane_bytes, append(made.slot_pinned_bytes, made.lane_bytes)});
  }
}

/// Why an operation stays outside the graphs, or null if it need not.
const char* obstacle_to_capture(const plan& made, const task& candidate) {
  const operation& each = made.operations[candidate.operation];
  if (candidate.host_waits || each.only_if_stale) return "the host takes part in it";
  if (each.code != nullptr && !each.code->state.empty()) return "it carries state from chunk to chunk";
  if (each.code != nullptr && !each.code->launches.capturable) return "it does not declare that it can be captured";
  const bool one_chunk = made.asked.items && *made.asked.items <= made.chunk;
  const bool moves = std::ranges::any_of(each.regions, [&](const region& part) {
    const buffer& used = made.buffers[part.buffer];
    return used.home == home::caller && (used.on_host || !one_chunk);
  });
  return moves ? "it works on the caller's array, whose address changes" : nullptr;
}

/// Operations of one odd level form a graph. What the host waits for comes as late as it can.
std::vector<int> levels_of(plan& made, const std::vector<task>& tasks) {
  std::vector<int> levels(tasks.size());
  for (std::size_t index = 0; index < tasks.size(); ++index) {
    for (const int need : tasks[index].needs) {
      levels[index] = std::max(levels[index], levels[need] + (tasks[need].host_waits ? 1 : 0));
    }
    const operation& each = made.operations[index];
    const char* obstacle = made.mode == mode::graph ? obstacle_to_capture(made, tasks[index]) : "";
    if (levels[index] % 2 != (obstacle == nullptr ? 1 : 0)) ++levels[index];
    if (made.mode == mode::graph && obstacle != nullptr && each.vertex != none && each.phase == 0) {
      made.reasons.push_back("stage '" + each.name + "' falls back to streams: " + obstacle);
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
task group(plan& made, const std::vector<task>& tasks, const std::vector<int>& members) {
  std::vector<int> place(tasks.size(), none);
  std::vector<task> inner;
  task whole{.operation = static_cast<int>(made.operations.size()), .branch = 0};
  for (const int member : members) {
    place[member] = static_cast<int>(inner.size());
    inner.push_back(renumbered(tasks[member], place));
    whole.needs.insert(whole.needs.end(), tasks[member].needs.begin(), tasks[member].needs.end());
  }
  std::string name = "graph of ";
  constexpr std::size_t most_named = 6;
  for (std::size_t index = 0; index < std::min(members.size(), most_named); ++index) {
    name += (index == 0 ? "" : ", ") + made.operations[members[index]].name;
  }
  if (members.size() > most_named) name += " and " + std::to_string(members.size() - most_named) + " more";
  std::set<int> lent;
  for (const int member : members) {
    for (const region& part : made.operations[member].regions) {
      if (made.buffers[part.buffer].home == home::caller || std::ranges::count(made.inputs, part.buffer) != 0) {
        lent.insert(part.buffer);
      }
    }
  }
  std::vector<step> steps = sequence(inner, made);
  made.operations.push_back(
      {.what = operation::kind::graph, .name = name, .inner = std::move(steps), .lent = {lent.begin(), lent.end()}});
  return whole;
}

/// The last step is on the main stream, after all others. With timing, an event still follows it.
void add_block_counter(plan& made, const hardware& on) {
  const int last = made.steps.empty() ? none : made.steps.back().operation;
  if (last == none || on.device.kind != device_kind::cuda || made.asked.timed) return;
  if (const stage* code = made.operations[last].code; code == nullptr || !code->launches.raises_flag) return;
  constexpr std::size_t bytes = (most_slots + 1) * sizeof(std::uint32_t);
  made.block_counter = static_cast<int>(made.buffers.size());
  made.buffers.push_back({home::shared, false, bytes, append(made.shared_bytes, bytes)});
}

}  // namespace

void arrange(plan& made, const hardware& on) {
  const std::vector<task> tasks = derive_tasks(made, on);
  lay_out_device_buffers(made, tasks);
  lay_out_other_buffers(made);

  std::map<int, std::vector<int>> by_level;
  const std::vector<int> levels = levels_of(made, tasks);
  for (int index = 0; index < std::ssize(tasks); ++index) by_level[levels[index]].push_back(index);

  std::vector<task> outer;
  std::vector<int> place(tasks.size(), none);
  for (auto& [level, members] : by_level) {
    if (level % 2 == 1) {
      outer.push_back(renumbered(group(made, tasks, members), place));
      for (const int member : members) place[member] = static_cast<int>(outer.size()) - 1;
      continue;
    }
    std::ranges::stable_sort(members, {}, [&](int member) { return tasks[member].host_waits; });
    for (const int member : members) {
      place[member] = static_cast<int>(outer.size());
      outer.push_back(renumbered(tasks[member], place));
    }
  }
  made.steps = sequence(outer, made);
  add_block_counter(made, on);
}

}  // namespace sluice::detail
