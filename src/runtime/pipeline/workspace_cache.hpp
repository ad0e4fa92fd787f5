#pragma once

#include <list>

#include "runtime/exec/slot_pool.hpp"
#include "runtime/pipeline/device_set.hpp"
#include "support/worker_threads.hpp"

namespace sluice::detail {

/// A plan with all that it needs to run. One run uses it at a time, and the next one can use it again.
struct workspace {
  /// Allocates all of it. A resident transport has memory of its own, so its workspace has no executor.
  workspace(std::shared_ptr<const device_set> on, execution_plan planned)
      : devices(std::move(on)), plan(std::move(planned)) {
    while (plan.mode != mode::resident && executors.size() < devices->members.size()) {
      executors.push_back(std::make_unique<executor>(plan, devices->members[executors.size()], executors.size()));
      for (slot& each : executors.back()->slots()) all_slots.push_back(&each);
    }
    slots = std::make_unique<slot_pool>(plan, executors);
  }

  std::shared_ptr<const device_set> devices;
  execution_plan plan;
  std::vector<std::unique_ptr<executor>> executors;
  std::vector<slot*> all_slots;
  std::unique_ptr<slot_pool> slots;
  worker_threads threads;
};

/// The workspaces that no run is using, the most recently used first. Its owner guards it. Freeing one may wait for a
/// device, so those that are dropped are handed back, to be freed outside the owner's lock.
class workspace_cache {
 public:
  using list = std::list<std::unique_ptr<workspace>>;

  /// Takes out the one that was made for this request, if there is one.
  std::unique_ptr<workspace> take(const device_set& on, const request& asked);
  void keep(std::unique_ptr<workspace> used) { idle_.push_front(std::move(used)); }
  /// Drops the least recently used, until the rest leave room for a new one with this plan.
  list make_room(const execution_plan& coming, std::size_t free_device_bytes);
  list drop_all() { return std::exchange(idle_, {}); }

  /// The devices of an idle workspace, if it was made for these.
  [[nodiscard]] std::shared_ptr<const device_set> devices_for(const sluice::device& asked) const;
  /// What dropping them all would free on each of these devices.
  [[nodiscard]] std::size_t device_bytes(const device_set& on) const;

 private:
  list idle_;
};

}  // namespace sluice::detail
