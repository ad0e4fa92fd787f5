#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "sluice/device/call.hpp"
#include "sluice/kernels/edge.hpp"
#include "sluice/plan/digest.hpp"
#include "sluice/plan/port.hpp"

namespace sluice {

/// What a stage that groups items does with those after the stream's last whole group.
enum class leftover : std::uint8_t {
  drop,     ///< They give nothing, and the report has a notice.
  pad,      ///< Zeros complete the group.
  shorten,  ///< They are a shorter group.
};

namespace detail {

struct fused_stage;
struct resident_board;
struct row_link;

/// A table or a parameter.
struct constant {
  std::vector<std::byte> bytes;
  bool changeable = false;
  sluice::dims dims;  ///< None unless they were given.
  /// Adds a table of structs to a digest. Without it, all the bytes count.
  void (*add_to)(digest&, std::span<const std::byte>) = nullptr;
  bool derived = false;  ///< It follows from other operands, so it is no part of the definition.
};

/// So many records at most for so many items, and `extra` more for each chunk.
struct record_bound {
  std::size_t records = 1;
  std::size_t items = 1;
  std::size_t extra = 1;

  [[nodiscard]] std::size_t for_chunk(std::size_t count) const noexcept { return count * records / items + extra; }
};

enum class processor : std::uint8_t { device, host_serial, host_parallel };

/// How a stage reads its signals.
enum class reading : std::uint8_t {
  items,          ///< Any values of the chunk, its history and its look-ahead.
  each_value,     ///< Each value of the output depends on the same value of the inputs alone.
  in_place,       ///< Output 0 starts as operand 0.
  whole_message,  ///< It needs each message entire and alone.
};

/// How much of its buffers a stage may touch.
enum class room : std::uint8_t { its_items, full_chunk };

/// What a stage does with the items that were skipped, dropped or lost.
enum class absence : std::uint8_t {
  spreads,   ///< It reads silence in their place. A result is absent if any item within its reach is.
  left_out,  ///< It passes over each item that has one within its reach. A result of no items is absent.
  counted,   ///< The same, but it must see how many there are, however long the gap.
  ends,      ///< None of its results is absent.
  moves,     ///< A result is the one item at the far end of its history or look-ahead, and is absent if that is.
  thins,     ///< It passes over those in its history and look-ahead by itself. A result of no items is absent.
};

/// So many items before and after a result's newest one.
struct reach {
  std::size_t history = 0;
  std::size_t ahead = 0;
};

/// How a stage with state can be split into ranges.
namespace splits {

struct never {};
/// Items older than this do not affect an output.
struct by_forgetting {
  std::size_t after = 0;
  /// Throws for a state at the end of a range that holds what it would never forget.
  std::function<void(std::span<const std::byte> state)> check = {};
};
/// Folds one range's state into another's.
struct by_merging {
  std::function<void(void* earlier, const void* later)> merge;
};
/// Joins two records if they are halves of one.
struct by_stitching {
  std::function<bool(void* earlier, const void* later)> stitch;
};
/// The state only counts the records.
struct by_counting {};

}  // namespace splits

using splitting =
    std::variant<splits::never, splits::by_forgetting, splits::by_merging, splits::by_stitching, splits::by_counting>;

/// What is true of a stage's launches. Each fact is independent of the others.
struct launch_facts {
  bool capturable = false;      ///< They depend on nothing that a graph would freeze, such as `known` positions.
  bool reads_position = false;  ///< They read positions, through the call's extents.
  bool takes_records = false;   ///< They read their count on the device.
  bool raises_flag = false;     ///< The CUDA entry is one kernel, which raises the call's flag.
  bool needs_no_zeros = false;  ///< They read no history from before the stream's first item.
  bool is_interpreted = false;  ///< An interpreter makes them, which takes the host a millisecond or so.
};

/// A stage's polling kernel.
struct resident_code {
  std::function<void(const resident_board&, cuda_stream)> launch;
  /// How many of its blocks the current GPU holds at once, with so much more shared memory each.
  std::function<unsigned(std::size_t shared_bytes)> most_blocks;
};

/// A serial host stage's function, of which each stream of data has its own. A call has that as its `resource`.
struct host_state {
  std::function<std::shared_ptr<void>()> make;
  // Empty if the function cannot take part in a checkpoint.
  std::function<std::vector<std::byte>(void*)> save;
  std::function<void(void*, std::span<const std::byte>)> restore;
};

/// What a selection keeps its items by: a function of so many of its first operands.
struct selection_mask {
  digest function;
  std::size_t operands = 0;

  bool operator==(const selection_mask&) const = default;
};

/// One stage without its types: all that planning and running need to know of it.
struct stage {
  std::string name;
  std::string formula;  ///< What was fused into it.
  std::vector<port> outputs;
  entry cpu;
  entry cuda;
  /// Loads the library of CUDA's that `cuda` calls, if it needs one. Returns why it could not, or else nothing.
  std::string (*load_cuda_library)() = nullptr;
  processor runs_on = processor::device;
  std::optional<unsigned> stream;

  sluice::rate rate;
  /// For a stage that makes one output of `rate.lead + 1` items. Unless they are dropped, the items left over give one
  /// more output in the call that `ends_stream`, and zeros follow them as far as its history goes.
  std::optional<sluice::leftover> leftover;
  sluice::yield yield = yield::fixed;
  record_bound most_records;
  std::optional<selection_mask> mask;  ///< The records of stages with the same one can be joined.

  reading reads = reading::items;
  std::size_t history = 0;  ///< Items that it reads before the chunk's first.
  /// Items that it reads after the chunk's last. Its chunks trail the input by that many, and the last one catches up
  /// with zeros after it. Its outputs keep their positions, so they can join signals that did not look ahead.
  std::size_t ahead = 0;
  /// What it reads in place of the zeros before the stream's start and after its end. Its signals must be stored.
  sluice::edge edge = sluice::edge::zero;
  room touches = room::its_items;
  detail::absence absence = absence::spreads;
  /// The items that decide a result, if that is not all of its history and look-ahead.
  std::optional<detail::reach> reach;

  /// A stage runs as `phases` launches. Only `state_phase` sees the state, so only it waits for the chunk before.
  unsigned phases = 1;
  unsigned state_phase = 0;
  /// The first value, or empty for a stage without state. Checkpoints store it, so its layout must be the same on
  /// every device and in every release.
  std::vector<std::byte> state;
  splitting split;
  host_state on_host;

  std::function<std::size_t(std::size_t items, bool on_gpu)> scratch_bytes;
  std::function<std::shared_ptr<void>(std::size_t items, bool on_gpu)> setup;  ///< Called for each slot.

  launch_facts launches;
  std::vector<std::string> faults;  ///< The reason for each code that it may give to the call's `fault`.
  resident_code resident;
  /// Starts slow work for the current GPU, such as a compilation, before any stage's `setup` waits for its own.
  std::function<void()> begin_setup;
  /// It may go on after its run has returned, so it must not write to the caller's arrays.
  bool may_outlast_run = false;

  std::shared_ptr<const fused_stage> fused;
  std::shared_ptr<const row_link> link;  ///< How a later stage's `fused` form can compute this one's values.

  /// What decides its results besides its name, rate, reach, operands and outputs, such as its functor.
  digest settings;
  bool reach_is_derived = false;     ///< Its history and look-ahead follow from how it is computed.
  bool is_defined_by_steps = false;  ///< Only `definition` counts, as for a stage that just stores an expression.
  /// What is fused into it, after the operands that come before that. `connect` adds the rest.
  std::vector<definition_step> definition;

  [[nodiscard]] bool leaves_out_absent() const { return absence == absence::left_out || absence == absence::counted; }
  /// The items by which its chunks trail the input: its look-ahead, or those that are reflected into its history.
  [[nodiscard]] std::size_t delay() const;
  /// The most items that it reads after the stream's end.
  [[nodiscard]] std::size_t padding() const;
};

/// Another form of a stage, for a GPU, whose kernel can also do the work of stages before it. The planner leaves out as
/// many of those as nothing else reads. Their operands follow the stage's own in a call, the latest stage's first, and
/// the signals between them are null.
struct fused_stage {
  stage code;
  std::vector<std::size_t> through;  ///< The operand by which the stage, and each before it, reads the next earlier.
  std::size_t least_stages = 0;      ///< With fewer of those left out, the plain form runs.
  std::size_t shared_bytes = 0;      ///< So it does on a GPU whose blocks cannot have this much.
};

struct node;

/// One output of a node.
struct wire {
  std::shared_ptr<const node> from;
  std::size_t output = 0;
  std::shared_ptr<const port> seen_as;  ///< If set, the same values with other dimensions.
};

/// A signal, or else a constant.
struct operand {
  wire signal;
  std::shared_ptr<const constant> table;
};

/// A stage with its operands. A node without operands is an input.
struct node {
  node(std::shared_ptr<const stage> its_stage, std::vector<operand> its_operands);
  node(const node&) = delete;
  node& operator=(const node&) = delete;
  /// Frees a chain of any length without recursion.
  ~node();

  std::shared_ptr<const stage> what;
  std::vector<operand> operands;
  bool trails = false;  ///< It looks ahead, or follows a stage that does.
};

inline const port& port_of(const wire& signal) {
  return signal.seen_as ? *signal.seen_as : signal.from->what->outputs[signal.output];
}

/// Checks a stage against its operands, and returns its first output.
wire connect(stage what, std::vector<operand> operands);
wire make_input(port description);

}  // namespace detail
}  // namespace sluice
