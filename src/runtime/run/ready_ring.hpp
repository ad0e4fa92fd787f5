#pragma once

#include <memory>

#include "runtime/run/chunk_driver.hpp"

namespace sluice::detail {

/// The bounded ring between whoever fills slots in order and the drivers that take them through the device.
class ready_ring {
 public:
  /// What a driver does next. It may instead be told of jobs that need no input.
  struct ticket {
    next_slot next;
    zero_jobs zeros;
  };

  /// It closes by itself when the run stops.
  explicit ready_ring(run_context& run);
  ~ready_ring();

  /// It never blocks, so that a producer waits only for a slot, where a stop can wake it.
  void push(slot& filled);
  /// It waits only if very many are queued. One thread at a time may call it.
  void push(const zero_jobs& zeros);
  ticket pop(bool wait);
  /// Lets the drivers end once the ring is empty.
  void close() noexcept;

 private:
  struct queue;

  run_context& run_;
  std::unique_ptr<queue> tickets_;
  std::atomic<bool> closed_ = false;
  std::stop_callback<std::function<void()>> on_stop_;
};

}  // namespace sluice::detail
