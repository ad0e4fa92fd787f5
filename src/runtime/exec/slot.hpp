#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "plan/plan.hpp"
#include "runtime/control/stop_state.hpp"
#include "runtime/exec/job.hpp"
#include "sluice/runtime/arguments.hpp"
#include "sluice/runtime/report.hpp"

namespace sluice::detail {

class executor;
struct lane_memory;

/// A job's items on one clock.
struct tally {
  std::uint64_t first = 0;
  std::uint64_t owned = 0;
  std::uint64_t end = 0;

  [[nodiscard]] extent of(coverage which) const noexcept {
    const std::uint64_t from = which == coverage::all ? first : owned;
    return {from, end - from};
  }
};

/// A graph, with the addresses and lengths that capturing froze into it.
struct replay {
  owned<graph_id> graph;
  std::vector<std::uint64_t> frozen;
  std::vector<std::uint64_t> previous;  ///< Those of the slot's previous job.
  std::uint64_t uploaded_bytes = 0;
  std::uint64_t downloaded_bytes = 0;
  unsigned failed_captures = 0;
};

/// Something that a job spent time on: one of its operations, or else another part. Times are on the host's clock.
struct spent {
  int operation = none;
  part::kind what = part::kind::stage;
  interval when;
  std::uint64_t bytes = 0;
  bool only_issues = false;  ///< It is the host's call that queued the operation.
};

/// Ordinary memory, or a file, that pieces are read from or written to. Several threads copy at once.
struct host_end {
  part::kind what = part::kind::staging;
  std::string title;
  std::function<void(std::uint64_t offset, std::span<std::byte> piece)> copy;
};

/// What a job sends in place of a compressed input.
struct packed_input {
  std::unique_ptr<const packet> content;
  host_end end;
};

/// One result's way out of device memory.
struct spill_buffer {
  bool unfetched = false;             ///< The result is still in device memory.
  std::unique_ptr<std::byte[]> data;  ///< For a result that must be whole on the host. It only grows.
  std::byte* aligned = nullptr;
  std::size_t capacity = 0;
  host_end end;
  host_end encoded;                 ///< For frames that the device has compressed.
  std::vector<std::byte> stitched;  ///< Records that were joined with those of the range before.
};

/// Where one of a job's buffers lies.
struct address {
  std::byte* data = nullptr;
  bool on_host = false;
};

/// Where a slot's buffers lie. The front end that fills the slot may point them at the caller's arrays, for one job.
struct slot_buffers {
  /// Points an input's buffer at the caller's pinned or device memory.
  void borrow_input(const input_place& input, const std::byte* data, bool on_host);
  void borrow_output(const output_place& output, std::byte* data);
  /// Says that an input has been put in its device buffer, so that the job does not upload it.
  void skip_upload(const input_place& input);

  std::vector<address> addresses;
  std::vector<address> own_addresses;
  bool borrows = false;
  std::shared_ptr<void> loan;         ///< Dropped once the job has read its inputs.
  std::vector<packed_input> packets;  ///< For each input, if any is compressed. They are dropped with the loan.
  lane_memory* own_lane = nullptr;    ///< For independent jobs.
};

/// What a slot's work is queued with. Only its executor changes it.
struct slot_queues {
  std::vector<stream_id> streams;  ///< For each branch.
  std::vector<owned<event_id>> events;
  owned<event_id> own_end;
  owned<event_id> callers_end;                   ///< For the caller's streams, which may not outlive the slot's work.
  event_id end = nullptr;                        ///< The one of those two that was recorded last.
  bool awaits_end = false;                       ///< A copy, or the caller's work, must first reach `end`.
  std::vector<owned<event_id>> stamps;           ///< Before and after each operation, when timing.
  std::vector<std::shared_ptr<void>> resources;  ///< For each vertex.
  std::vector<replay> replays;                   ///< For each operation.
  std::vector<spent> timed;                      ///< The job's operations, until `collect` has their times and bytes.
  std::shared_ptr<const parameter_values> parameters;

  // Scratch space, so that issuing allocates nothing.
  call arguments;
  std::vector<access> accesses;
  std::vector<std::uint64_t> signature;
};

/// The bytes of a slot's pieces that are under way. The staging threads count them down.
struct slot_pieces {
  std::atomic<std::size_t> unread_bytes = 0;    ///< They still need their host memory.
  std::atomic<std::size_t> unlanded_bytes = 0;  ///< They have not arrived.
};

/// What a job gave. The executor fills it in, and the front end delivers it.
struct slot_results {
  std::vector<any_chunk> chunks;  ///< For each output.
  std::vector<spill_buffer> spills;
  std::optional<failure> fault;  ///< Raised in the job's turn, so that all before it is delivered.
};

/// What a job has cost, until the run's statistics take it.
struct slot_costs {
  /// Any thread may call it.
  void note(const spent& used);

  brief_mutex mutex;
  std::vector<spent> times;
  std::uint64_t uploaded_bytes = 0;
  std::uint64_t downloaded_bytes = 0;
};

/// What a slot is doing. Whoever owns the slot changes it, and any thread may read it.
class slot_status {
 public:
  enum class phase : std::uint8_t { free, filling, waiting_turn, issuing, on_device, fetching, finished, delivering };

  void start_filling() noexcept { phase_.store(phase::filling, std::memory_order_relaxed); }
  void start_issuing(const job& work) noexcept;
  void reach(int operation, bool waits_for_turn) noexcept;
  void end_issuing() noexcept;
  void start_fetching() noexcept { phase_.store(phase::fetching, std::memory_order_relaxed); }
  void finish() noexcept { phase_ = phase::finished; }
  void start_delivering() noexcept { phase_.store(phase::delivering, std::memory_order_relaxed); }
  void release() noexcept { phase_ = phase::free; }

  [[nodiscard]] phase now() const noexcept { return phase_; }
  /// The operation that is being issued, or none.
  [[nodiscard]] int operation() const noexcept { return operation_; }
  [[nodiscard]] std::uint64_t position() const noexcept { return position_; }
  [[nodiscard]] double born() const noexcept { return born_; }

 private:
  std::atomic<phase> phase_ = phase::free;
  std::atomic<int> operation_ = none;
  std::atomic<std::uint64_t> position_ = 0;
  std::atomic<double> born_ = 0;
};

/// Everything that one job needs, set up before the first chunk. One thread at a time owns a slot.
struct slot {
  /// Makes it free for the next job.
  void reset();

  executor* owner = nullptr;
  unsigned index = 0;
  job work;
  std::vector<tally> tallies;  ///< For each clock.
  slot_buffers buffers;
  slot_queues queues;
  slot_pieces pieces;
  slot_results results;
  slot_costs costs;
  slot_status status;
};

/// Where a region lies in a slot's job, and how long it is.
std::span<std::byte> locate(const slot& in, const region& part);

/// The row that this thread's work has in a timeline: 0 for a caller's thread.
inline constinit thread_local unsigned thread_row = 0;

/// Notes in a slot the time from its making to its end, for one of the host's parts.
class host_timer {
 public:
  host_timer(slot& in, part::kind what, std::uint64_t bytes)
      : slot_(in), what_(what), bytes_(bytes), start_(host_seconds()) {}
  host_timer(const host_timer&) = delete;
  host_timer& operator=(const host_timer&) = delete;
  ~host_timer() {
    slot_.costs.note(
        {none, what_, {.on_host = true, .row = thread_row, .start = start_, .end = host_seconds()}, bytes_});
  }

  void set_bytes(std::uint64_t bytes) noexcept { bytes_ = bytes; }

 private:
  slot& slot_;
  part::kind what_;
  std::uint64_t bytes_;
  double start_;
};

}  // namespace sluice::detail
