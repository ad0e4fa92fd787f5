#include "runtime/run/reorder_buffer.hpp"

namespace sluice::detail {

reorder_buffer::reorder_buffer(run_context& run, lane& of, delivery deliver)
    : run_(run), lane_(of), deliver_(std::move(deliver)) {
  if (run.plan().merges_ranges()) merger_.emplace(run);
}

void reorder_buffer::deposit(slot& finished) {
  finished.status.finish();
  park({finished.work.sequence, finished.work.end(), &finished});
}

void reorder_buffer::deposit_written(slot& finished) {
  constexpr unsigned most_rounds_ahead = 4;
  const parked_job written{finished.work.sequence, finished.work.end(), nullptr};
  if (merger_ || finished.results.fault ||
      written.sequence - delivered_jobs_ >= most_rounds_ahead * run_.plan().slots) {
    return deposit(finished);
  }
  run_.count(finished);
  run_.slots().release(finished);
  park(written);
}

void reorder_buffer::park(parked_job finished) {
  std::unique_lock lock(mutex_);
  parked_.push_back(finished);
  if (deliverer_ != std::thread::id()) return;  // That thread will come to it.
  while (!run_.stop().requested()) {
    const auto head = std::ranges::find(parked_, delivered_jobs_.load(), &parked_job::sequence);
    if (head == parked_.end()) break;
    const parked_job next = *head;
    parked_.erase(head);
    deliverer_ = std::this_thread::get_id();
    lock.unlock();
    run_.stop().guard([&] { deliver(next); });
    lock.lock();
    deliverer_ = std::thread::id();
  }
}

void reorder_buffer::deliver(parked_job head) {
  if (slot* const finished = head.results) {
    if (finished->results.fault) throw failure(*finished->results.fault);
    finished->status.start_delivering();
    if (merger_) merger_->add(*finished);
    deliver_(*finished);
  }
  run_.advance(lane_, head.end);
  ++delivered_jobs_;
  delivered_.wake();
}

void reorder_buffer::wait_for_jobs(std::uint64_t jobs) {
  delivered_.wait([&] { return delivered_jobs_ >= jobs; }, run_.waits());
}

}  // namespace sluice::detail
