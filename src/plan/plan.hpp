#pragma once

#include <string>
#include <vector>

#include "plan/fusion.hpp"
#include "plan/request.hpp"
#include "sluice/device/resident_board.hpp"

namespace sluice::detail {

inline constexpr unsigned most_slots = 1024;

enum class home : std::uint8_t {
  device,  ///< The slot's device memory.
  pinned,  ///< The slot's pinned memory.
  caller,  ///< An array, lent for each job.
  lane,    ///< Device memory that carries over from chunk to chunk.
  shared,  ///< Device memory that all slots share.
  kernel,  ///< No memory: the signal stays within a fused stage.
};

struct buffer {
  detail::home home = home::device;
  bool on_host = false;
  std::size_t bytes = 0;
  std::size_t offset = 0;  ///< Within its home.
  bool lasting = false;    ///< It is used outside the job's operations, so it shares its memory with no other.
};

/// Which of a job's items a region covers. They differ only while a range warms up.
enum class coverage : std::uint8_t {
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
  std::size_t ahead_bytes = 0;
  coverage covers = coverage::all;
  bool writes = false;
  int buffer_clock = none;  ///< The buffer's own clock, if `clock` trails it.
  std::size_t period = 0;   ///< If set, the buffer's chunk starts its position modulo this many items after `offset`.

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
  int decodes = none;  ///< The input whose packet it decodes.
  unsigned phase = 0;
  int in_clock = 0;
  int out_clock = 0;
  int earliest_clock = 0;  ///< On which the earliest of a fused stage's stages reads.
  coverage in_coverage = coverage::all;
  region scratch, in_extent, out_extent, records, fault_word, fault_raised;
  region absent;               ///< For a stage that leaves absent items out: which those are.
  std::vector<region> viewed;  ///< What its operands point into.

  region state;
  region first_state;  ///< None for zeros.
  /// Chunks pass from the operation that takes a turn to the one that passes it on, which is mostly the same, one at
  /// a time and in order.
  int takes_turn = none;
  int passes_turn = none;

  std::vector<step> inner;  ///< What a graph holds.
  std::vector<int> moving;  ///< The buffers of a graph whose addresses can change from job to job.

  /// Every region that it touches.
  [[nodiscard]] std::vector<region> touched() const;
};

/// How an input reaches the device, or an output leaves it.
enum class route : std::uint8_t {
  slot,            ///< Through the slot's own pinned buffer.
  pieces,          ///< Between ordinary memory and the slot's device buffer, before or after the job's operations.
  direct,          ///< The job's operations use the caller's array.
  left_on_device,  ///< In the slot's device buffer.
};

struct input_place {
  detail::route route = route::slot;
  int buffer = none;    ///< Where its route leaves it.
  int uploaded = none;  ///< The device buffer that the job copies it to, if no operation but that copy reads `buffer`.
  std::size_t uploaded_offset = 0;
  bool borrowable = false;  ///< Kernels could read any device memory in place of `uploaded`.
  region seam;              ///< Where jobs at the stream's ends copy it, if the others read its history where it lies.
  bool compressed = false;  ///< Its pieces bring a packet to `uploaded`, which the job decodes into `buffer`.
};

struct output_place {
  detail::route route = route::slot;
  region where;              ///< Where the job's operations leave it.
  int window = none;         ///< For records: pinned memory that gets them, if they fit.
  int encoded = none;        ///< The device buffer that gets its whole frames, compressed.
  int encoded_sizes = none;  ///< The pinned one that gets their sizes.
};

/// A value and where it is put before the first chunk.
struct preset {
  int buffer = none;
  const std::vector<std::byte>* bytes = nullptr;
};

/// Something that a lane carries from chunk to chunk: a signal's history, or else a stage's state.
struct carried_value {
  int edge = none;
  int vertex = none;
  region where;  ///< In the lane. A history with a `period` moves with its clock.
};

/// How one job runs, and what a device must hold for it. It never changes, and the graph outlives it.
struct execution_plan {
  const graph* source = nullptr;
  request asked;

  sluice::mode mode = mode::streams;
  std::size_t chunk = 0;
  std::size_t slot_items = 0;  ///< The most new items that a slot's own pinned inputs hold.
  std::size_t lead_in = 0;     ///< Warm-up items that each job brings with it.
  /// If set, jobs read the history of arrays where it lies. Only the stream's first and last so many items,
  /// which need something beyond the array, are jobs that copy them.
  std::size_t seam_items = 0;
  /// Uploads from pinned memory wait for each other. Side by side they would all end at once, and their kernels bunch.
  bool orders_uploads = false;
  bool independent = false;  ///< Each job starts afresh, so that any device can take it.
  unsigned streams = 1;
  unsigned branches = 1;
  unsigned slots = 1;
  unsigned drivers = 1;           ///< Threads that take slots through the device.
  unsigned stagers = 0;           ///< Threads that move pieces, for each device.
  unsigned parallel_threads = 1;  ///< The most for one parallel loop on the host.
  bool spreads = false;           ///< The drivers leave cores idle, which a CPU entry should use.
  std::size_t piece_bytes = 0;
  bool stages_in_pieces = false;  ///< Ordinary memory of fixed rate goes in pieces, and not through the slots.
  std::vector<std::string> reasons;

  std::vector<stage_form> forms;  ///< For each vertex.
  std::vector<buffer> buffers;
  std::vector<operation> operations;
  std::vector<step> steps;
  int events = 0;
  int turns = 0;

  std::vector<input_place> inputs;
  std::vector<output_place> outputs;
  std::vector<int> record_counts;  ///< For each clock of records that the host counts: pinned memory for its extent.
  std::vector<preset> presets;
  std::vector<preset> parameters;      ///< Pinned buffers, with the constants that they hold.
  std::vector<carried_value> carried;  ///< Histories by edge, then states by vertex.
  std::vector<int> faulting;           ///< The first operation of each stage that can raise a fault.
  int extents = none;                  ///< Pinned buffer with each clock's extent, for graphs.
  int block_counter = none;  ///< Shared buffer with a word for each slot, if the last kernel can raise an `end_flag`.
  bool lane_holds_summaries = false;  ///< So a summary must have been fetched before the next one is computed.
  std::vector<std::shared_ptr<const stage>> helpers;
  resident_board board;  ///< The layout of mode `resident`, which has no buffers or operations.

  std::size_t slot_device_bytes = 0;
  std::size_t slot_pinned_bytes = 0;
  std::size_t lane_bytes = 0;
  std::size_t shared_bytes = 0;

  /// Null for a fork or a join.
  [[nodiscard]] const operation* operation_of(const step& at) const {
    return at.operation == none ? nullptr : &operations[at.operation];
  }
  [[nodiscard]] std::size_t job_capacity() const noexcept { return chunk + lead_in; }
  [[nodiscard]] unsigned lanes() const noexcept { return independent ? slots : 1; }
  /// Whether ranges end apart, so that the host joins their states and records.
  [[nodiscard]] bool merges_ranges() const noexcept { return independent || asked.ranged; }
  /// A live run keeps its last slot for gaps, snapshots and the end, so that these never wait for a full ring.
  [[nodiscard]] unsigned spare_slots() const noexcept { return asked.front_end == front_end::start ? 1 : 0; }
  /// Whether an input with a `seam` is read before the stream's start.
  [[nodiscard]] bool starts_with_seam() const;
  /// The same for beyond its end.
  [[nodiscard]] bool pads_seam() const;
  /// How many slots one driver keeps under way.
  [[nodiscard]] unsigned driver_depth() const noexcept;
  /// What a report gives as the schedule's `threads`.
  [[nodiscard]] unsigned threads() const noexcept;
  [[nodiscard]] std::size_t pinned_bytes() const noexcept;
  [[nodiscard]] std::size_t device_bytes() const noexcept;
  /// Whether the host has work of its own between the first and the last step of a job, or around it.
  [[nodiscard]] bool needs_host() const;
};

/// Chooses what the request leaves open, and builds the plan. Throws `usage_error` if nothing fits.
execution_plan make_plan(const graph& source, const request& asked, const hardware& on);

explanation describe(const execution_plan& plan, const std::string& device_name, unsigned devices);

}  // namespace sluice::detail
