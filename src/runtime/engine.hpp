#pragma once

#include <deque>
#include <mutex>

#include "runtime/slot.hpp"

namespace sluice::detail {

/// A plan's memory, streams and slots on one device. Different threads may drive different slots at once.
/// Functions that drive a slot throw `failure`, or `halted`.
class engine {
 public:
  engine(const plan& to_run, std::shared_ptr<backend> on, unsigned number);
  engine(const engine&) = delete;
  engine& operator=(const engine&) = delete;
  ~engine();

  [[nodiscard]] backend& device() const noexcept { return *device_; }
  [[nodiscard]] unsigned number() const noexcept { return number_; }
  [[nodiscard]] std::deque<slot>& slots() noexcept { return slots_; }
  [[nodiscard]] lane_memory& main_lane() noexcept { return lanes_.front(); }
  /// Lanes last as long as the engine. One thread at a time may add or list them.
  lane_memory& add_lane();
  [[nodiscard]] std::vector<lane_memory*> lanes();

  /// Takes a slot from the free ring, or returns null.
  slot* try_acquire();
  void recycle(slot& used);
  /// A slot that is not in the ring. Only a live run has one.
  [[nodiscard]] slot& spare() noexcept { return slots_.back(); }

  /// The start of the slot's own pinned buffer for an input.
  [[nodiscard]] std::byte* staging(const slot& of, std::size_t input) const;

  /// Queues all the steps of the slot's job. It waits only for its turn, and where the plan has the host wait.
  void issue(slot& next, const patience& how);
  /// The same, and records the job's end, for `has_ended` and `await`.
  void issue_marked(slot& next, const patience& how);
  /// Records the end of what has been issued on the slot.
  void mark(slot& issued);
  /// Only a `thorough` look, which is slower, is sure to throw if the job failed.
  [[nodiscard]] bool has_ended(slot& marked, bool thorough);
  void await(slot& marked, const patience& how);
  /// Fills in `results` and the device's times, once the job has ended.
  void collect(slot& ended);

  /// The merging stages' states, from the lane of the slot's last job.
  std::vector<std::span<const std::byte>> read_states(slot& idle, const patience& how);
  /// Sets the lane to its first value, but for those states.
  void write_states(slot& idle, const std::vector<std::vector<std::byte>>& states);

  /// The operation that a slot seems to be stuck in.
  [[nodiscard]] std::string stuck_in(slot& busy);
  /// Why graphs were given up, if they were.
  [[nodiscard]] std::vector<std::string> notices();

  /// Jobs that have been given to this device and have not ended.
  std::atomic<int> load = 0;

 private:
  friend class issuer;
  struct free_ring;

  void build_slot(slot& made, unsigned index);
  void drain() noexcept;
  /// To be held while queueing on the slot's streams. It is empty unless the slots that share them must take turns.
  [[nodiscard]] std::unique_lock<std::mutex> hold_streams(const slot& of);
  void copy_lane(slot& idle, std::byte* to, const std::byte* from, direction way);
  [[nodiscard]] std::byte* lane_base(const slot& of) const;

  const plan& plan_;
  std::shared_ptr<backend> device_;
  unsigned number_;
  allocation device_memory_;
  allocation pinned_memory_;
  allocation shared_memory_;
  std::deque<lane_memory> lanes_;
  std::vector<owned<stream_id>> streams_;
  std::vector<std::mutex> stream_mutexes_;
  std::deque<slot> slots_;
  std::unique_ptr<free_ring> free_ring_;

  std::mutex capture_mutex_;  // Guards the two below.
  std::vector<owned<stream_id>> capture_streams_;
  std::vector<std::string> notices_;
};

/// How an error names an operation.
std::string title_of(const operation& each);

}  // namespace sluice::detail
