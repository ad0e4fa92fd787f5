#pragma once

#include <deque>
#include <mutex>

#include "runtime/exec/lane.hpp"
#include "runtime/exec/piece_stager.hpp"

namespace sluice::detail {

/// Whether issuing a job also records its end, for `has_ended` and `await`.
enum class job_end : bool { unmarked, marked };

/// A plan's memory, streams and slots on one device. Different threads may drive different slots at once.
/// Functions that drive a slot throw `failure` or `stopped`. They are listed in the order of a job's life.
class executor {
 public:
  executor(const execution_plan& plan, open_device on, unsigned number);
  ~executor();

  [[nodiscard]] backend& device() const noexcept { return *device_.backend; }
  [[nodiscard]] unsigned number() const noexcept { return number_; }
  [[nodiscard]] std::deque<slot>& slots() noexcept { return slots_; }
  /// Lanes last as long as the executor. One thread at a time may add or list them.
  [[nodiscard]] std::deque<lane_memory>& lanes() noexcept { return lanes_; }
  lane_memory& add_lane();

  /// Where the next `items` of an input go in the slot's own pinned memory. Room for a warm-up lies before them.
  [[nodiscard]] std::span<std::byte> input_area(slot& of, std::size_t input, std::size_t items) const;
  /// Starts to bring the job's items of an input to its device buffer, in pieces.
  void upload(slot& to, std::size_t input, const host_end& from, std::uint64_t offset, stop_state& run);
  /// The same for a compressed input, which `title` names in errors.
  void upload(slot& to, std::size_t input, std::unique_ptr<const packet> stored, std::string title, stop_state& run);
  /// Queues a copy of the job's items of an input from device memory, on the caller's stream.
  void copy_in(slot& to, std::size_t input, const std::byte* from, stream_id callers);
  /// Makes the slot wait, before whatever it does next, for the work that is now in the caller's stream.
  void hold_for(slot& held, stream_id callers);
  /// Whether all that was started outside the job's operations has ended.
  [[nodiscard]] bool is_settled(slot& moving, bool thorough);

  /// Queues all the steps of the slot's job. It waits only for its turn, and where the plan has the host wait.
  void issue(slot& next, const wait_policy& how, job_end end = job_end::marked);
  /// The same with the caller's stream as the slot's main one, so that the job is ordered with the caller's work.
  void issue_on(stream_id callers, slot& next, const wait_policy& how);
  /// Only a `thorough` look, which is slower, is sure to throw if the job failed.
  [[nodiscard]] bool has_ended(slot& marked, bool thorough);
  void await(slot& marked, const wait_policy& how);
  /// Fills in `results` or `fault`, and the device's times, once the job has ended.
  void collect(slot& ended);
  /// The part of that which fills in `fault`.
  void collect_fault(slot& ended);

  // Each of these starts to move a result that is still in device memory.
  void download(slot& from, std::size_t output, const host_end& to, std::uint64_t offset, stop_state& run);
  /// The same for a compressed result. Its whole frames go to `whole`, and only the bytes around them to `rest`.
  void download(slot& from, std::size_t output, encoded_form& whole, const host_end& rest, std::uint64_t offset,
                stop_state& run);
  void copy_out(slot& from, std::size_t output, address to);
  /// To the slot's own ordinary memory, where the result then lies. Without an output, all that are still there.
  void spill(slot& from, std::size_t output, stop_state& run);
  void spill(slot& from, stop_state& run);

  // These wait, and the lane must be idle.
  /// One of the values that a lane carries, when it has come to `position`.
  std::vector<std::byte> read_carried(lane_memory& from, const carried_value& which, std::uint64_t position);
  void write_carried(lane_memory& to, const carried_value& which, std::uint64_t position,
                     std::span<const std::byte> value);

  [[nodiscard]] bool has_pieces() const noexcept { return stager_ && stager_->is_busy(); }
  void wait_for_pieces(const std::stop_token& give_up) const noexcept;
  /// The operation that a slot seems to be stuck in.
  [[nodiscard]] std::string stuck_in(slot& busy);
  /// For a plan that is timed.
  [[nodiscard]] bool has_only_copies_left(slot& issued);
  /// Why graphs were given up, if they were.
  [[nodiscard]] std::vector<std::string> notices();

 private:
  friend class issuer;

  void fill_shared_memory();
  void build_slot(slot& built, unsigned index);
  void set_up_stages(slot& built);
  void drain() noexcept;
  void mark(slot& issued);
  [[nodiscard]] extent items_of(const slot& ended, int clock, coverage which) const;
  void collect_cost(slot& ended, spent used);
  void collect_result(slot& ended, std::size_t output);
  [[nodiscard]] std::byte* carried_address(lane_memory& in, const carried_value& which, std::uint64_t position) const;
  /// To be held while queueing on the slot's streams. It is empty unless the slots that share them must take turns.
  [[nodiscard]] std::unique_lock<std::mutex> hold_streams(const slot& of);

  const execution_plan& plan_;
  open_device device_;
  unsigned number_;
  /// Takes over the allocations at the end, since a stage may have kept its call's `memory`.
  std::shared_ptr<std::vector<allocation>> retired_ = std::make_shared<std::vector<allocation>>();
  allocation device_memory_;
  allocation pinned_memory_;
  allocation shared_memory_;
  std::deque<lane_memory> lanes_;
  std::vector<owned<stream_id>> streams_;
  std::vector<std::mutex> stream_mutexes_;
  std::deque<slot> slots_;
  std::unique_ptr<piece_stager> stager_;

  std::mutex capture_mutex_;  // Guards the two below.
  std::vector<owned<stream_id>> capture_streams_;
  std::vector<std::string> notices_;
};

/// How an error names an operation.
std::string title_of(const operation& each);

/// Runs `body`, and blames what it throws on a slot's device.
template <class Body>
decltype(auto) on_device(const slot& about, Body body) {
  return blaming([&] { return "the device " + about.owner->device().about().name; }, about.work.position, body);
}

}  // namespace sluice::detail
