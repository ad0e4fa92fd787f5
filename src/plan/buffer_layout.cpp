// Gives each buffer its place, and lets those whose lives do not overlap share one.
#include <algorithm>
#include <utility>

#include "plan/passes.hpp"

namespace sluice::detail {
namespace {

constexpr std::size_t buffer_alignment = 256;

/// Appends `bytes` to a home whose size is `end`, and returns their offset.
std::size_t append(std::size_t& end, std::size_t bytes) {
  return std::exchange(end, end + (bytes + buffer_alignment - 1) / buffer_alignment * buffer_alignment);
}

/// A buffer takes over another's memory only if it already has to wait for all of that one's users, so sharing
/// adds no dependency.
void lay_out_device_buffers(execution_plan& plan, const std::vector<task>& tasks) {
  const std::vector<index_set> ancestors = ancestors_of(tasks);
  std::vector<std::vector<int>> users(plan.buffers.size());
  std::vector<int> by_first_use;
  for (int index = 0; index < std::ssize(plan.operations); ++index) {
    for (const region& part : plan.operations[index].touched()) {
      if (plan.buffers[part.buffer].home != home::device || plan.buffers[part.buffer].lasting) continue;
      if (users[part.buffer].empty()) by_first_use.push_back(part.buffer);
      users[part.buffer].push_back(index);
    }
  }

  struct storage {
    std::size_t bytes = 0;
    std::vector<int> tenants;
  };
  std::vector<storage> storages;
  for (const int id : by_first_use) {
    const std::size_t bytes = plan.buffers[id].bytes;
    const auto misfit = [&](const storage& each) { return std::max(each.bytes, bytes) - std::min(each.bytes, bytes); };
    const index_set& before = ancestors[users[id].front()];
    storage* best = nullptr;
    for (storage& each : storages) {
      const int tenant = each.tenants.back();
      if (best != nullptr && misfit(*best) <= misfit(each)) continue;
      if (std::ranges::all_of(users[tenant], [&](int user) { return before.test(user); })) best = &each;
    }
    if (best == nullptr) best = &storages.emplace_back();
    best->bytes = std::max(best->bytes, bytes);
    best->tenants.push_back(id);
  }
  for (const storage& each : storages) {
    const std::size_t offset = append(plan.slot_device_bytes, each.bytes);
    for (const int tenant : each.tenants) plan.buffers[tenant].offset = offset;
  }
}

}  // namespace

void lay_out_buffers(execution_plan& plan, const std::vector<task>& tasks) {
  lay_out_device_buffers(plan, tasks);
  for (buffer& each : plan.buffers) {
    if (each.home == home::device && each.lasting) each.offset = append(plan.slot_device_bytes, each.bytes);
    if (each.home == home::pinned) each.offset = append(plan.slot_pinned_bytes, each.bytes);
    if (each.home == home::lane) each.offset = append(plan.lane_bytes, each.bytes);
    if (each.home == home::shared) each.offset = append(plan.shared_bytes, each.bytes);
  }
}

}  // namespace sluice::detail
