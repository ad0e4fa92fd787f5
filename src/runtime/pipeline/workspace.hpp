#pragma once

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
    }
    slots = std::make_unique<slot_pool>(plan, executors);
  }

  std::shared_ptr<const device_set> devices;
  execution_plan plan;
  std::vector<std::unique_ptr<executor>> executors;
  std::unique_ptr<slot_pool> slots;
  worker_threads threads;
};

}  // namespace sluice::detail
