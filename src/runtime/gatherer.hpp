#pragma once

#include "runtime/ready_ring.hpp"

namespace sluice::detail {

/// The producer's side of a live run: gathers pieces into slots, and sends a slot on when it is full or overdue.
/// Thread-safe. Its functions throw `usage_error`, `failure` or `halted`.
class gatherer {
 public:
  gatherer(conveyor& belt, const schedule& how);

  /// Returns how many items were taken; the rest were dropped.
  std::size_t push(std::span<const any_input> pieces, std::size_t items);
  void lend(std::span<std::span<std::byte>> room);
  void commit(std::size_t items);
  void skip(std::uint64_t items);
  void flush(bool wants_summary);
  std::uint64_t set(const constant& which, std::span<const std::byte> value);
  /// Sends the last job, unless that has been done.
  void end();

 private:
  std::unique_lock<std::mutex> enter();
  bool open_slot();
  void take(std::size_t items);
  void seal(slot& full, std::size_t items, bool ends_input, bool wants_summary);
  void seal_open(bool ends_input, bool wants_summary);
  void note_gap(std::uint64_t items);
  void send_gap();
  void send_overdue();
  void keep_time(const std::stop_token& dismissed);
  [[nodiscard]] std::size_t item_bytes(std::size_t input) const { return graph_.input(input).item_bytes(); }

  conveyor& belt_;
  const graph& graph_;
  overload overload_;
  std::chrono::nanoseconds max_delay_;
  bool holds_back_;  // Some output needs a last job, or sees every zero of a gap.
  ready_ring ring_;

  std::mutex mutex_;  // Guards all below.
  std::condition_variable_any timer_wakes_;
  bool timer_idle_ = false;
  slot* open_ = nullptr;
  std::vector<std::byte*> areas_;
  std::size_t filled_ = 0;
  std::size_t sent_ahead_ = 0;  // Items of the open slot that the timer sent in another, while it was lent.
  std::chrono::steady_clock::time_point oldest_;
  std::optional<std::size_t> lent_items_;
  std::uint64_t gap_ = 0;
  bool ended_ = false;
  std::jthread timer_;
};

}  // namespace sluice::detail
