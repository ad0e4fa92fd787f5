#include "runtime/pipeline/workspace_cache.hpp"

#include <algorithm>

#include "plan/tuning.hpp"

namespace sluice::detail {
namespace {

// Each has threads and streams, whatever its memory.
constexpr std::size_t most_idle = 7;

}  // namespace

std::unique_ptr<workspace> workspace_cache::take(const device_set& on, const request& asked) {
  const auto found = std::ranges::find_if(
      idle_, [&](const auto& each) { return each->devices.get() == &on && each->plan.asked == asked; });
  if (found == idle_.end()) return nullptr;
  std::unique_ptr<workspace> taken = std::move(*found);
  idle_.erase(found);
  return taken;
}

workspace_cache::list workspace_cache::make_room(const execution_plan& coming, std::size_t free_device_bytes) {
  std::size_t pinned = coming.pinned_bytes();
  std::size_t on_device = coming.device_bytes();
  auto older = idle_.begin();
  for (std::size_t kept = 0; older != idle_.end() && kept < most_idle; ++older, ++kept) {
    pinned += (*older)->plan.pinned_bytes();
    on_device += (*older)->plan.device_bytes();
    if (pinned > coming.asked.pinned_budget || on_device > free_device_bytes / tuning::modest_share) break;
  }
  list dropped;
  dropped.splice(dropped.end(), idle_, older, idle_.end());
  return dropped;
}

std::shared_ptr<const device_set> workspace_cache::devices_for(const sluice::device& asked) const {
  const auto found = std::ranges::find_if(idle_, [&](const auto& each) { return each->devices->asked == asked; });
  return found == idle_.end() ? nullptr : (*found)->devices;
}

std::size_t workspace_cache::device_bytes(const device_set& on) const {
  std::size_t bytes = 0;
  for (const auto& each : idle_) {
    if (each->devices.get() == &on && !on.about().is_host()) bytes += each->plan.device_bytes();
  }
  return bytes;
}

}  // namespace sluice::detail
