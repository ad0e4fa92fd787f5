#include "runtime/exec/slot_pool.hpp"

#include <boost/lockfree/queue.hpp>

namespace sluice::detail {

struct slot_pool::free_ring {
  explicit free_ring(unsigned size) : slots(size) {}

  boost::lockfree::queue<slot*, boost::lockfree::fixed_sized<true>> slots;
  std::atomic<int> load = 0;  ///< Jobs that the device has been given and has not ended, if there are several devices.
};

slot_pool::slot_pool(const execution_plan& plan, const std::vector<std::unique_ptr<executor>>& executors) {
  for (const auto& each : executors) {
    free_ring& ring = *rings_.emplace_back(std::make_unique<free_ring>(plan.slots));
    for (unsigned index = 0; index < plan.slots - plan.spare_slots(); ++index)
      ring.slots.bounded_push(&each->slots()[index]);
  }
  if (plan.spare_slots() != 0) spare_ = &executors.front()->slots().back();
}

slot_pool::~slot_pool() = default;

slot* slot_pool::pop() {
  slot* taken = nullptr;
  if (rings_.size() == 1) return rings_.front()->slots.pop(taken) ? taken : nullptr;
  // Only the least busy devices may have it: a slow one with a free slot would hold up the delivery of the rest.
  int least = rings_.front()->load;
  for (const auto& each : rings_) least = std::min(least, each->load.load());
  for (const auto& each : rings_) {
    if (each->load > least || !each->slots.pop(taken)) continue;
    ++each->load;
    return taken;
  }
  return nullptr;
}

/// A slot whose results were lent on the device is in the ring before the caller's stream is done with them.
slot* slot_pool::try_acquire() {
  slot* const taken = pop();
  if (taken == nullptr) return nullptr;
  if (!taken->owner->is_settled(*taken, true)) {
    put_back(*taken);
    return nullptr;
  }
  taken->status.start_filling();
  return taken;
}

slot& slot_pool::acquire(const wait_policy& how) {
  slot* taken = nullptr;
  changed_.wait([&] { return (taken = pop()) != nullptr; }, how);
  taken->status.start_filling();
  poll_until([&](bool) { return taken->owner->is_settled(*taken, true); }, how);
  return *taken;
}

slot* slot_pool::try_acquire_spare() {
  if (spare_->status.now() != slot_status::phase::free || !spare_->owner->is_settled(*spare_, true)) return nullptr;
  spare_->status.start_filling();
  if (rings_.size() > 1) ++rings_.front()->load;
  return spare_;
}

void slot_pool::unload(slot& ended) {
  if (rings_.size() == 1) return;
  --rings_[ended.owner->number()]->load;
  changed_.wake();
}

void slot_pool::release(slot& used) {
  used.reset();
  if (&used != spare_) rings_[used.owner->number()]->slots.bounded_push(&used);
  changed_.wake();
}

void slot_pool::put_back(slot& unused) {
  unload(unused);
  release(unused);
}

}  // namespace sluice::detail
