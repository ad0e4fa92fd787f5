#pragma once

#include <optional>
#include <string>
#include <vector>

#include "device/backend.hpp"
#include "plan/graph.hpp"
#include "sluice/plan/schedule.hpp"

namespace sluice::detail {

inline constexpr unsigned most_slots = 1024;

enum class usage : std::uint8_t { batch, enqueue, live, service };

/// Everything but the graph that a plan depends on. Equal requests give equal plans.
struct request {
  detail::usage usage = usage::batch;
  std::vector<memory> inputs;  ///< `pageable` stands for all that passes through a slot's own pinned memory.
  std::vector<memory> outputs;
  std::optional<std::uint64_t> items;  ///< An upper bound on the input's length.
  bool in_place = false;               ///< An output is also an input.
  bool ranged = false;                 ///< The run covers a range, after a warm-up.
  bool only_arrays = false;            ///< A whole run with no source or sink.
  bool timed = false;                  ///< Each operation gets events of its own.
  std::optional<std::size_t> chunk;
  std::optional<unsigned> streams;
  std::optional<unsigned> slots;
  std::optional<unsigned> threads;
  sluice::mode mode = mode::automatic;
  std::size_t pinned_budget = 0;

  bool operator==(const request&) const = default;
};

struct hardware {
  capabilities device;
  unsigned devices = 1;
  unsigned cores = 1;
  std::size_t free_bytes = 0;
};

enum class home : std::uint8_t {
  device,  ///< The slot's device memory.
  pinned,  ///< The slot's pinned memory.
  caller,  ///< An array, lent for each job.
  lane,    ///< Device memory that carries over from chunk to chunk.
  shared,  ///< Device memory that is written once.
};

struct buffer {
  detail::home home = home::device;
  bool on_host = false;
  std::size_t bytes = 0;
  std::size_t offset = 0;  ///< Within its home.
};

/// Which of a job's items a region covers. They differ only while a range warms up.
enum class stretch : std::uint8_t {
  all,
  owned,         ///< Those after the warm-up, where they lie among all.
  owned_packed,  ///< Those after the warm-up, from the region's start.
};

/// A part of a buffer, whose length follows a clock or is fixed.
struct region {
  int buffer = none;
  std::size_t offset = 0;
  int clock = none;
  std::size_t bytes = 0;  ///< Of an item, or of the whole if there is no clock.
  std::size_t history_bytes = 0;
  detail::stretch stretch = stretch::all;
  bool writes = false;
  std::size_t ahead_bytes = 0;
  int buffer_clock = none;  ///< The buffer's own clock, if `clock` trails it.

  explicit operator bool() const noexcept { return buffer != none; }
};

/// An operation's place in a job: its stream, and the events around it.
struct step {
  int operation = none;  ///< None for the marks at the start and end of a sequence.
  unsigned branch = 0;   ///< Which of the slot's streams; 0 is its main one.
  std::vector<int> host_waits;
  std::vector<int> waits;
  int record = none;
};

struct operation {
  enum class kind : std::uint8_t { copy, kernel, host, graph };

  kind what = kind::copy;
  std::string name;
  /// A kernel's operands and outputs, or a copy's pairs of source and destination.
  std::vector<region> regions;

  direction way = direction::up;
  bool only_if_stale = false;  ///< It uploads parameters, which most jobs leave as they are.

  const stage* code = nullptr;
  int vertex = none;
  unsigned phase = 0;
  int in_clock = 0;
  int out_clock = 0;
  stretch in_stretch = stretch::all;
  region scratch, state, first_state, in_extent, out_extent, records;
  region fault_word, fault_raised;
  std::vector<region> viewed;       ///< What its operands point into.
  int turn = none;                  ///< Chunks pass this operation one at a time, in order.
  bool waits_for_previous = false;  ///< On the device as well, through the lane's event.

  std::vector<step> inner;  ///< What a graph holds.
  std::vector<int> lent;    ///< The pipeline's inputs and outputs among its buffers, whose addresses can change.

  /// Every region that it touches.
  [[nodiscard]] std::vector<region> touched() const;
};

struct output_place {
  int buffer = none;
  int clock = 0;
  int count_buffer = none;  ///< For records: pinned memory that gets their extent.
};

/// A value and where it is put before the first chunk.
struct preset {
  int buffer = none;
  const std::vector<std::byte>* bytes = nullptr;
};

/// How one job runs, and what a device must hold for it. It never changes, and the graph outlives it.
struct plan {
  const graph* source = nullptr;
  request asked;

  sluice::mode mode = mode::streams;
  std::size_t chunk = 0;
  std::size_t lead_in = 0;   ///< Warm-up items that each job brings with it.
  bool independent = false;  ///< Each job starts afresh, so that any device can take it.
  unsigned streams = 1;
  unsigned branches = 1;
  unsigned slots = 1;
  unsigned threads = 1;
  std::vector<std::string> reasons;

  std::vector<buffer> buffers;
  std::vector<operation> operations;
  std::vector<step> steps;
  int events = 0;
  int turns = 0;

  std::vector<int> inputs;  ///< Buffers.
  std::vector<output_place> outputs;
  std::vector<preset> presets;
  std::vector<preset> parameters;  ///< Pinned buffers, with the constants that they hold.
  int extents = none;              ///< Pinned buffer with each clock's extent, for graphs.
  int state_mirror = none;         ///< Pinned buffer through which the lane's memory is read and written.
  int block_counter = none;  ///< Shared buffer with a word for each slot, if the last kernel can raise an `end_flag`.
  std::vector<int> merged_states;  ///< Operations whose state merges across ranges.
  std::vector<std::shared_ptr<const stage>> helpers;

  std::size_t slot_device_bytes = 0;
  std::size_t slot_pinned_bytes = 0;
  std::size_t lane_bytes = 0;
  std::size_t shared_bytes = 0;

  [[nodiscard]] std::size_t job_capacity() const noexcept { return chunk + lead_in; }
  [[nodiscard]] unsigned lanes() const noexcept { return independent ? slots : 1; }
  [[nodiscard]] std::size_t pinned_bytes() const noexcept { return slots * slot_pinned_bytes; }
  [[nodiscard]] std::size_t device_bytes() const noexcept {
    return slots * slot_device_bytes + lanes() * lane_bytes + shared_bytes;
  }
  /// Whether the host has work of its own between the first and the last step of a job, or around it.
  [[nodiscard]] bool needs_host() const;
};

/// Chooses what the request leaves open, and builds the plan. Throws `usage_error` if nothing fits.
plan make_plan(const graph& source, const request& asked, const hardware& on);

/// Fills in buffers and operations, for the mode and chunk already in `made`.
void lower(plan& made, const hardware& on);
/// Derives streams and events from what the operations read and write, and lays the buffers out.
void arrange(plan& made, const hardware& on);

explanation describe(const plan& made, const std::string& device_name, unsigned devices);

}  // namespace sluice::detail
