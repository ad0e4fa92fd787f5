#pragma once

#include "runtime/outlet.hpp"

namespace sluice::detail {

/// The checked arguments of a run over whole inputs, or over a range of them.
struct batch_setup {
  batch_setup(definition& of, std::span<const any_input> inputs, std::span<const any_output> outputs,
              const schedule& how, usage kind, std::optional<extent> part = {},
              outlet::scope writes = outlet::scope::all);

  intake in;
  outlet out;
  std::optional<extent> range;
  bool summarizes;
  std::shared_ptr<const site> where;
  request asked;
};

/// One such run. Make it with `std::make_shared`.
class batch_run : public std::enable_shared_from_this<batch_run> {
 public:
  batch_run(std::shared_ptr<definition> of, batch_setup setup, const schedule& how);

  /// Returns once the outputs are complete.
  report run();
  /// Returns once all is queued, between the past and the future work of `stream`.
  void enqueue(stream_id stream);

  [[nodiscard]] conveyor& belt() noexcept { return belt_; }
  [[nodiscard]] outlet& out() noexcept { return setup_.out; }

 private:
  std::size_t next_chunk();
  job claim_next();
  bool feed(slot& empty);
  void work();
  void issue_all(bool waits);

  batch_setup setup_;
  std::chrono::nanoseconds max_delay_;
  bool watched_;
  std::mutex claim_mutex_;  // Orders the claims, and the reads of sources without random access.
  std::uint64_t end_ = 0;
  std::atomic<bool> exhausted_ = false;
  conveyor belt_;  // Last, so that its threads end first.
};

}  // namespace sluice::detail
