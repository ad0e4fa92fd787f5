#pragma once

#include <memory>

#include "runtime/conveyor.hpp"

namespace sluice::detail {

/// The bounded ring between a live run's producer and the threads that take its chunks through the device.
class ready_ring {
 public:
  /// Starts the threads.
  explicit ready_ring(conveyor& belt);
  ready_ring(const ready_ring&) = delete;
  ready_ring& operator=(const ready_ring&) = delete;
  ~ready_ring();

  // One thread at a time may push.
  void push(slot& sealed);
  /// Queues `count` items of zeros, or an empty job, for the spare slot. It does not wait for a free slot.
  void push_blank(std::uint64_t count, bool ends_input, bool wants_summary);
  /// Lets the threads end once the ring is empty. Thread-safe.
  void close() noexcept;

 private:
  struct state;
  std::unique_ptr<state> state_;
};

}  // namespace sluice::detail
