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

  [[nodiscard]] extent of(stretch which) const noexcept {
    const std::uint64_t from = which == stretch::all ? first : owned;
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

/// Ordinary memory for a result that must be whole on the host. It keeps the size of the largest so far.
struct spill_buffer {
  std::unique_ptr<std::byte[]> data;
  std::byte* aligned = nullptr;
  std::size_t capacity = 0;
  host_end end;
  std::vector<std::byte> stitched;  ///< Records that were joined with those of the range before.
};

/// Where one of a job's buffers lies.
struct address {
  std::byte* data = nullptr;
  bool on_host = false;
};

/// Everything that one job needs, set up before the first chunk. One thread at a time owns a slot.
struct slot {
  enum class phase : std::uint8_t { free, filling, waiting_turn, issuing, on_device, fetching, finished, delivering };

  /// Points an input's buffer at the caller's pinned or device memory, for this job alone.
  void borrow_input(const input_place& input, const std::byte* data, bool on_host);
  /// The same for an output.
  void borrow_output(const output_place& output, std::byte* data);
  /// Says that an input has been put in its device buffer, so that the job does not upload it.
  void skip_upload(const input_place& input);
  /// Undoes those three.
  void restore_addresses();
  /// Notes a time from any thread.
  void note(const spent& used);

  executor* owner = nullptr;
  unsigned index = 0;
  job work;

  std::vector<address> addresses;  ///< Of each buffer. The caller's arrays are lent by setting them.
  std::vector<address> own_addresses;
  bool borrows = false;
  std::shared_ptr<void> loan;         ///< Dropped once the job has read its inputs.
  std::vector<packed_input> packets;  ///< For each input, if any is compressed. They are dropped with the loan.

  std::vector<tally> tallies;      ///< For each clock.
  std::vector<stream_id> streams;  ///< For each branch.
  std::vector<owned<event_id>> events;
  owned<event_id> own_end;
  owned<event_id> callers_end;                   ///< For the caller's streams, which may not outlive the slot's work.
  event_id end = nullptr;                        ///< The one of those two that was recorded last.
  std::vector<owned<event_id>> stamps;           ///< Before and after each operation, when timing.
  std::vector<std::shared_ptr<void>> resources;  ///< For each vertex.
  std::vector<replay> replays;                   ///< For each operation.
  std::shared_ptr<const parameter_values> parameters;
  lane_memory* own_lane = nullptr;  ///< For independent jobs.

  // What is under way outside the job's operations, before or after them.
  std::atomic<std::size_t> unread_bytes = 0;    ///< Of pieces that still need their host memory.
  std::atomic<std::size_t> unlanded_bytes = 0;  ///< Of pieces that have not arrived.
  bool awaits_end = false;                      ///< A copy, or the caller's work, must first reach `end`.

  std::vector<any_chunk> results;
  std::vector<std::uint8_t> unfetched;  ///< For each result: whether it is still in device memory.
  std::vector<std::uint64_t> result_items;
  std::vector<spill_buffer> spills;
  std::optional<failure> fault;  ///< Raised in the job's turn, so that all before it is delivered.

  brief_mutex spending_mutex;
  std::vector<spent> spending;
  std::uint64_t uploaded_bytes = 0;
  std::uint64_t downloaded_bytes = 0;

  // Scratch space, so that issuing allocates nothing.
  call arguments;
  std::vector<access> accesses;
  std::vector<std::uint64_t> signature;

  // Read by the watchdog and by `status`, from other threads.
  std::atomic<phase> doing = phase::free;
  std::atomic<int> issuing = none;  ///< The operation.
  std::atomic<std::uint64_t> position = 0;
  std::atomic<double> claimed_at = 0;
};

/// Where a region lies in a slot's job, and how long it is.
std::span<std::byte> locate(const slot& in, const region& part);

/// The row that this thread's work has in a timeline: 0 for a caller's thread.
unsigned& thread_row() noexcept;

/// Notes in a slot the time from its making to its end, for one of the host's parts.
class host_timer {
 public:
  host_timer(slot& in, part::kind what, std::uint64_t bytes)
      : slot_(in), what_(what), bytes_(bytes), start_(host_seconds()) {}
  host_timer(const host_timer&) = delete;
  host_timer& operator=(const host_timer&) = delete;
  ~host_timer() {
    slot_.note({none, what_, {.on_host = true, .row = thread_row(), .start = start_, .end = host_seconds()}, bytes_});
  }

  void set_bytes(std::uint64_t bytes) noexcept { bytes_ = bytes; }

 private:
  slot& slot_;
  part::kind what_;
  std::uint64_t bytes_;
  double start_;
};

}  // namespace sluice::detail
