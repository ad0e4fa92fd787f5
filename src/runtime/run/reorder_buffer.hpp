#pragma once

#include <boost/circular_buffer.hpp>

#include "runtime/run/run_context.hpp"

namespace sluice::detail {

/// Delivers a lane's jobs in their order, by one thread at a time. A `Job` has an `end`, up to which the results are
/// complete once it has been delivered. Thread-safe.
template <class Job>
class reorder_buffer {
 public:
  reorder_buffer(run_context& run, lane& of) : run_(run), lane_(of) {}

  void add(std::uint64_t sequence, Job added) {
    const std::lock_guard lock(mutex_);
    const std::size_t place = sequence - delivered_jobs_;
    if (place >= jobs_.capacity()) jobs_.set_capacity(2 * place + 1);
    if (place >= jobs_.size()) jobs_.resize(place + 1);
    jobs_[place] = std::move(added);
  }

  /// Offers each job whose turn has come to `hand_over`, until that returns false. What it throws stops the run.
  /// Returns false at once if another thread is delivering, which will come to all that has been added.
  template <class HandOver>
  bool deliver(const HandOver& hand_over) {
    std::unique_lock lock(mutex_);
    if (deliverer_ != std::thread::id()) return false;
    deliverer_.store(std::this_thread::get_id(), std::memory_order_relaxed);
    for (bool is_taken = false; !run_.stop().requested() && !jobs_.empty() && jobs_.front();) {
      Job next = std::move(*jobs_.front());
      lock.unlock();
      if (is_taken) changed_.wake();
      const bool is_sound = run_.stop().guard([&] {
        is_taken = hand_over(next);
        if (is_taken) run_.advance(lane_, next.end);
      });
      lock.lock();
      if (!is_sound || !is_taken) {
        jobs_.front() = std::move(next);
        break;
      }
      jobs_.pop_front();
      ++delivered_jobs_;
    }
    deliverer_.store({}, std::memory_order_relaxed);
    lock.unlock();
    changed_.wake();
    return true;
  }

  [[nodiscard]] std::uint64_t delivered_jobs() const noexcept { return delivered_jobs_; }
  [[nodiscard]] bool is_delivering_thread() const noexcept { return deliverer_ == std::this_thread::get_id(); }
  [[nodiscard]] bool is_empty() {
    const std::lock_guard lock(mutex_);
    return jobs_.empty();
  }
  /// Whether no thread is delivering. Once the run has stopped, none will again.
  [[nodiscard]] bool is_idle() {
    const std::lock_guard lock(mutex_);
    return deliverer_ == std::thread::id();
  }

  /// `ready` is asked again after each job, and when a thread has ended its delivering.
  template <class Ready>
  void wait_until(const Ready& ready, const wait_policy& how) {
    changed_.wait(ready, how);
  }
  void wait_for_jobs(std::uint64_t jobs) {
    wait_until([&] { return delivered_jobs_ >= jobs; }, run_.waits());
  }

 private:
  run_context& run_;
  lane& lane_;
  gate changed_;
  brief_mutex mutex_;  // Guards `jobs_`, and changes of the two after it.
  boost::circular_buffer<std::optional<Job>> jobs_;
  std::atomic<std::thread::id> deliverer_;
  std::atomic<std::uint64_t> delivered_jobs_ = 0;
};

}  // namespace sluice::detail
