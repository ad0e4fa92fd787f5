#pragma once

#include <deque>

#include "runtime/exec/executor.hpp"

namespace sluice::detail {

/// The free ring: the slots that no job is using, on each of a workspace's devices. Thread-safe.
class slot_pool {
 public:
  slot_pool(const execution_plan& plan, const std::vector<std::unique_ptr<executor>>& executors);
  ~slot_pool();

  /// A free slot of the least busy device, or null.
  slot* try_acquire();
  slot& acquire(const wait_policy& how);
  /// The live run's slot that is not in the ring, or null if it is in use.
  slot* try_acquire_spare();
  /// Says that a slot's device has done its part, so that it counts as less busy.
  void unload(slot& ended);
  /// Frees a slot that has been unloaded.
  void release(slot& used);
  /// Frees a slot that never got a job.
  void put_back(slot& unused);

 private:
  struct free_ring;

  slot* pop();

  std::vector<std::unique_ptr<free_ring>> rings_;
  slot* spare_ = nullptr;
  gate changed_;
};

}  // namespace sluice::detail
