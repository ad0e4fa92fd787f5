#pragma once

#include <condition_variable>

#include "runtime/exec/lead_in.hpp"
#include "runtime/run/ready_ring.hpp"
#include "runtime/run/slot_delivery.hpp"

namespace sluice::detail {

/// The producer's side of a live run: turns pushes into jobs, and puts them in the ready ring. Small pieces are
/// gathered in a slot, which leaves when it is full or overdue. Thread-safe. Its functions throw `usage_error`,
/// `failure` or `stopped`; those that take pieces return how many items they took, and the rest were dropped.
class chunk_builder {
 public:
  chunk_builder(run_context& run, lane& feeds, slot_delivery& order, ready_ring& ring, const schedule& how);

  /// Throws `usage_error` in the run's own callback, for which any other call may be waiting.
  void require_other_thread() const;
  /// Throws what a push would, without waiting.
  void require_open() const;

  std::size_t push(std::span<const any_input> pieces, std::size_t items);
  /// The device reads the pieces where they lie. `loan` is dropped once it has.
  std::size_t push_pinned(std::span<const any_input> pieces, std::size_t items, const std::shared_ptr<void>& loan);
  std::size_t push_on_device(stream_id callers, std::span<const any_input> pieces, std::size_t items);
  void lend(std::span<std::span<std::byte>> room);
  void commit(std::size_t items);
  void skip(std::uint64_t items);
  void flush(bool summarizes);
  std::uint64_t set(const constant& which, std::span<const std::byte> value);
  /// If it `ends`, no more input is taken, and no last job is sent.
  std::vector<std::byte> checkpoint(bool ends = false);
  /// Sends the last job, unless that has been done.
  void end();

  /// Gives a job without input its zeros and its warm-up. A driver calls it.
  void fill_with_zeros(slot& spare);

 private:
  std::unique_lock<std::mutex> enter();
  slot* acquire();
  bool open_slot();
  std::size_t gather(std::span<const any_input> pieces, std::size_t first, std::size_t items);
  std::size_t upload_whole_chunks(std::span<const any_input> pieces, std::size_t first, std::size_t items);
  template <class Send>
  std::size_t send_apart(std::size_t items, std::size_t most_each, Send send);
  void take(std::size_t items);
  void claim(slot& filled, std::size_t items, ending ends, bool summarizes, double born);
  void seal(slot& filled, std::size_t items, ending ends, bool summarizes);
  void seal_open(ending ends = ending::nothing, bool summarizes = false);
  void close();
  void send_gap();
  void send_overdue();
  void keep_time(const std::stop_token& dismissed);
  [[nodiscard]] std::size_t item_bytes(std::size_t input) const { return run_.graph().input(input).item_bytes(); }

  run_context& run_;
  const execution_plan& plan_;
  lane& lane_;
  slot_delivery& order_;
  ready_ring& ring_;
  overload overload_;
  std::chrono::nanoseconds max_delay_;
  bool uploads_pieces_;
  std::atomic<bool> ended_ = false;
  std::atomic<std::size_t> lent_items_ = 0;

  std::mutex mutex_;  // Guards all below, the sender's side of the lane, and changes of the two above.
  lead_in lead_in_;
  std::vector<host_end> pushed_;
  std::condition_variable_any timer_wakes_;
  bool timer_idle_ = false;
  slot* open_ = nullptr;
  std::vector<std::byte*> areas_;
  std::size_t filled_ = 0;
  std::size_t sent_ahead_ = 0;  // Items of the open slot that the timer sent in another, while it was lent.
  std::chrono::steady_clock::time_point oldest_;
  std::jthread timer_;
};

}  // namespace sluice::detail
