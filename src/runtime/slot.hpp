#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <vector>

#include "plan/plan.hpp"
#include "runtime/waiting.hpp"
#include "sluice/runtime/arguments.hpp"
#include "sluice/runtime/report.hpp"

namespace sluice::detail {

class engine;

/// The value of each parameter, in the order of the graph's changeable constants.
using parameter_values = std::vector<std::vector<std::byte>>;

/// A lane's history and state on a device, with an event for each operation that uses them.
struct lane_memory {
  allocation bytes;
  std::vector<owned<event_id>> events;
};

/// One logical stream of data. Its jobs pass each stateful operation in the order of their sequence numbers.
struct lane {
  lane(lane_memory* on_device, int operations) : memory(on_device), turns(operations) {}

  lane_memory* memory;
  std::vector<std::atomic<std::uint64_t>> turns;
  gate turn_taken;
};

/// One chunk's worth of work.
struct job {
  detail::lane* lane = nullptr;
  std::uint64_t sequence = 0;
  std::uint64_t position = 0;
  std::uint64_t count = 0;
  std::uint64_t owned_from = 0;  ///< Items before this position only warm the stages up.
  bool first = false;            ///< State starts afresh.
  bool last = false;             ///< Stages give up what they hold back.
  bool summarize = false;        ///< Summaries have an item.
  bool spread = false;
  std::shared_ptr<const parameter_values> parameters;

  // For whoever delivers it.
  bool ends_input = false;
  bool wants_summary = false;
  bool fills_gap = false;
  double born = 0;

  [[nodiscard]] std::uint64_t end() const noexcept { return position + count; }
};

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

/// Something that a job spent time on. Times are on the host's steady clock.
struct spent {
  interval when;
  std::uint64_t bytes = 0;
};

/// Everything that one job needs, set up before the first chunk. One thread at a time owns a slot.
struct slot {
  enum class phase : std::uint8_t { free, filling, issuing, on_device, finished, delivering };

  engine* owner = nullptr;
  unsigned index = 0;
  job work;

  std::vector<std::byte*> addresses;  ///< Of each buffer. The caller's arrays are lent by setting them.
  std::vector<tally> tallies;         ///< For each clock.
  std::vector<stream_id> streams;     ///< For each branch.
  std::vector<owned<event_id>> events;
  owned<event_id> done;
  std::vector<owned<event_id>> stamps;           ///< Before and after each operation, when timing.
  std::vector<std::shared_ptr<void>> resources;  ///< For each vertex.
  std::vector<replay> replays;                   ///< For each operation.
  std::shared_ptr<const parameter_values> parameters;
  lane_memory* own_lane = nullptr;  ///< For independent jobs.

  std::vector<any_chunk> results;
  std::vector<std::vector<std::byte>> stitched;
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
  std::atomic<double> busy_since = 0;  ///< Zero unless a thread is issuing it or waiting for it.
};

/// Shows the watchdog that a thread is issuing a slot's job or waiting for it.
class busy_scope {
 public:
  busy_scope(slot& at, bool watched) : since_(watched && at.busy_since == 0 ? &at.busy_since : nullptr) {
    if (since_ != nullptr) *since_ = host_seconds();
  }
  busy_scope(const busy_scope&) = delete;
  busy_scope& operator=(const busy_scope&) = delete;
  ~busy_scope() {
    if (since_ != nullptr) *since_ = 0;
  }

 private:
  std::atomic<double>* since_;
};

}  // namespace sluice::detail
