#include "runtime/run/ready_ring.hpp"

#include <oneapi/tbb/concurrent_queue.h>

namespace sluice::detail {
namespace {

std::ptrdiff_t all_slots(const run_context& run) {
  return static_cast<std::ptrdiff_t>(run.plan().slots * run.devices().members.size());
}

/// Room for a gap before every slot, and for some snapshots.
std::ptrdiff_t backlog_limit(const run_context& run) { return 2 * all_slots(run) + 16; }

}  // namespace

struct ready_ring::queue : tbb::concurrent_bounded_queue<ticket, std::allocator<ticket>> {
  explicit queue(const run_context& run) { set_capacity(backlog_limit(run) + all_slots(run) + run.plan().drivers); }
};

ready_ring::ready_ring(run_context& run)
    : run_(run), tickets_(std::make_unique<queue>(run)), on_stop_(run.waits().stop, [this] { close(); }) {}

ready_ring::~ready_ring() = default;

void ready_ring::push(slot& filled) { tickets_->push({.next = {&filled}}); }

void ready_ring::push(const zero_jobs& zeros) {
  poll_until([&](bool) { return tickets_->size() < backlog_limit(run_); }, run_.waits());
  tickets_->push({.zeros = zeros});
}

ready_ring::ticket ready_ring::pop(bool wait) {
  ticket next;
  // A lone driver is worth keeping awake for a moment: nobody else would take the next slot meanwhile.
  const auto spin = wait && run_.plan().drivers == 1 ? run_.waits().spin : std::chrono::nanoseconds(0);
  if (tickets_->try_pop(next) || !wait || spin_until([&] { return tickets_->try_pop(next); }, spin)) return next;
  tickets_->pop(next);
  return next;
}

void ready_ring::close() noexcept {
  if (closed_.exchange(true)) return;
  for (unsigned driver = 0; driver < run_.plan().drivers; ++driver) tickets_->push({.next = {.no_more = true}});
}

}  // namespace sluice::detail
