#pragma once

#include <functional>

#include "runtime/run/range_merger.hpp"

namespace sluice::detail {

/// Delivers a lane's finished jobs in their order, by one thread at a time: whichever brings the next one.
class reorder_buffer {
 public:
  /// Hands a slot's results over, has the slot counted, and releases it at once or later.
  using delivery = std::function<void(slot&)>;

  reorder_buffer(run_context& run, lane& of, delivery deliver);

  void deposit(slot& finished);
  /// The same for a job whose results are all in their places. Its slot need not wait for those of earlier jobs.
  void deposit_written(slot& finished);

  [[nodiscard]] std::uint64_t delivered_jobs() const noexcept { return delivered_jobs_; }
  void wait_for_jobs(std::uint64_t jobs);
  [[nodiscard]] bool is_delivering_thread() const noexcept { return deliverer_ == std::this_thread::get_id(); }
  /// Only for a run over a range, or on several devices.
  [[nodiscard]] range_merger& merger() { return merger_.value(); }

 private:
  struct parked_job {
    std::uint64_t sequence;
    std::uint64_t end;
    slot* results;  ///< Null if they are written already.
  };

  void park(parked_job finished);
  void deliver(parked_job head);

  run_context& run_;
  lane& lane_;
  delivery deliver_;
  std::optional<range_merger> merger_;

  std::mutex mutex_;  // Guards `parked_`, and changes of `deliverer_`.
  std::vector<parked_job> parked_;
  std::atomic<std::thread::id> deliverer_;
  std::atomic<std::uint64_t> delivered_jobs_ = 0;
  gate delivered_;
};

}  // namespace sluice::detail
