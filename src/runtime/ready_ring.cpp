#include "runtime/ready_ring.hpp"

#include <oneapi/tbb/concurrent_queue.h>

#include <cstring>

namespace sluice::detail {
namespace {

constexpr int most_snapshots = 16;

/// A sealed slot, or a stretch of blank jobs, or, with neither, the sign for one thread to end.
struct ticket {
  slot* sealed = nullptr;
  std::optional<job> first_blank;
  std::uint64_t blank_items = 0;
};

}  // namespace

struct ready_ring::state {
  explicit state(conveyor& on) : belt(on), on_halt(on.waits().stop, [this] { close(); }) {}

  void close() noexcept {
    if (closed.exchange(true)) return;
    for (unsigned thread = 0; thread < belt.plan().threads; ++thread) tickets.push({});
  }

  void take_through(slot& filled) {
    belt.launch(filled);
    belt.retire(filled);
    belt.deposit(filled);
  }

  void run_blanks(job next, std::uint64_t items) {
    const plan& running = belt.plan();
    do {
      slot& spare = belt.acquire_spare(next.sequence);
      next.count = std::min<std::uint64_t>(items, running.chunk);
      for (std::size_t input = 0; input < running.inputs.size(); ++input) {
        std::memset(belt.fill_area(spare, input, next.count), 0,
                    next.count * running.source->input(input).item_bytes());
      }
      spare.work = next;
      take_through(spare);
      items -= next.count;
      next.position += next.count;
      next.first = false;
      ++next.sequence;
    } while (items != 0);
  }

  void serve() {
    for (ticket next; tickets.pop(next), next.sealed != nullptr || next.first_blank;) {
      next.sealed != nullptr ? take_through(*next.sealed) : run_blanks(*next.first_blank, next.blank_items);
    }
  }

  conveyor& belt;
  tbb::concurrent_bounded_queue<ticket, std::allocator<ticket>> tickets;
  std::atomic<bool> closed = false;
  std::stop_callback<std::function<void()>> on_halt;
};

ready_ring::ready_ring(conveyor& belt) : state_(std::make_unique<state>(belt)) {
  // Room for every slot with a gap before it, for the snapshots and for the signs to end: a push never blocks, so a
  // producer waits only for a slot, where a halt can wake it.
  const std::size_t slots = belt.plan().slots * belt.tenancy().rig().engines.size();
  state_->tickets.set_capacity(static_cast<std::ptrdiff_t>(4 * slots + most_snapshots + belt.plan().threads + 4));
  belt.tenancy().start_crew(belt.plan().threads, [ring = state_.get()] { ring->serve(); });
}

ready_ring::~ready_ring() {
  close();
  state_->belt.tenancy().rig().crew.wait();
}

void ready_ring::push(slot& sealed) { state_->tickets.push({&sealed}); }

void ready_ring::push_blank(std::uint64_t count, bool ends_input, bool wants_summary) {
  conveyor& belt = state_->belt;
  const auto backlog_limit = static_cast<std::ptrdiff_t>(belt.plan().slots) + most_snapshots;
  if (state_->tickets.size() >= backlog_limit) {
    poll_until([&](bool) { return state_->tickets.size() < backlog_limit; }, belt.waits());
  }
  const std::uint64_t chunk = belt.plan().chunk;
  job first = belt.claim(std::min(count, chunk), ends_input, wants_summary);
  first.fills_gap = count != 0;
  belt.claim_more(count - first.count);
  state_->tickets.push({nullptr, std::move(first), count});
}

void ready_ring::close() noexcept { state_->close(); }

}  // namespace sluice::detail
