#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "sluice/device/call.hpp"

namespace sluice {

/// `out` items for every `in`. Output j comes with input `j * in / out + lead`, rounded down.
struct rate {
  std::uint32_t out = 1;
  std::uint64_t in = 1;
  std::uint64_t lead = 0;

  /// How many outputs the first `inputs` items give.
  [[nodiscard]] std::uint64_t count(std::uint64_t inputs) const noexcept;
  /// The newest input of output j.
  [[nodiscard]] SLUICE_FN std::uint64_t newest_input(std::uint64_t j) const {
    return (out == 1 ? j * in : j / out * in + j % out * in / out) + lead;
  }
  bool operator==(const rate&) const = default;
};

/// What one item of a signal holds: for each channel in turn, `length` values.
struct shape {
  std::size_t channels = 1;
  std::size_t length = 1;

  [[nodiscard]] SLUICE_FN std::size_t width() const { return channels * length; }
  bool operator==(const shape&) const = default;
};

/// How many items a signal has.
enum class yield : std::uint8_t {
  fixed,    ///< A function of the input's length.
  records,  ///< It depends on the data.
  summary,  ///< One at the end, and one for each snapshot.
};

/// An input or output of a pipeline.
struct port {
  std::string name;
  std::size_t value_bytes = 0;
  std::size_t alignment = 1;
  sluice::shape shape;
  sluice::yield yield = yield::fixed;

  [[nodiscard]] std::size_t item_bytes() const noexcept { return value_bytes * shape.width(); }
};

namespace detail {

struct resident_board;

enum class executor : std::uint8_t { device, host_serial, host_parallel };

/// A table or a parameter.
struct constant {
  std::vector<std::byte> bytes;
  bool changeable = false;
};

/// So many records at most for so many items; one more may follow a chunk.
struct record_bound {
  std::size_t records = 1;
  std::size_t items = 1;

  [[nodiscard]] std::size_t for_chunk(std::size_t count) const noexcept { return count * records / items + 1; }
};

/// One stage without its types: all that planning and running need to know of it.
struct stage {
  std::string name;
  std::string formula;  ///< What was fused into it.
  std::vector<port> outputs;
  entry cpu;
  entry cuda;
  executor runs_on = executor::device;
  std::optional<unsigned> stream;

  sluice::rate rate;
  sluice::yield yield = yield::fixed;
  record_bound most_records;
  std::size_t history = 0;  ///< Items that it reads before the chunk's first.

  /// A stage runs as `phases` launches. Only `state_phase` sees the state, so only it waits for the chunk before.
  unsigned phases = 1;
  unsigned state_phase = 0;
  std::vector<std::byte> state;  ///< The first value. Empty for a stage without state.

  // What lets a stage with state be split into ranges. With none of these it is sequential.
  std::optional<std::size_t> forgets_after;                      ///< Older items than this do not affect an output.
  std::function<void(void* earlier, const void* later)> merge;   ///< Folds one range's state into another's.
  std::function<bool(void* earlier, const void* later)> stitch;  ///< Joins two records if they are halves of one.
  bool independent_records = false;                              ///< The state only counts the records.

  std::function<std::size_t(std::size_t items)> scratch_bytes;
  std::function<std::shared_ptr<void>(std::size_t items, bool on_gpu)> setup;  ///< Called for each slot.

  bool elementwise = false;     ///< Each value of the output depends on the same value of the inputs alone.
  bool light = false;           ///< A map of so little arithmetic that a few blocks keep up with the link.
  bool reads_position = false;  ///< Its kernels read positions through the call's extents.
  bool capturable = false;
  bool takes_records = false;  ///< It reads its count on the device.
  bool in_place = false;       ///< Output 0 starts as operand 0.
  bool padded = false;         ///< Its buffers always have room for a full chunk, and it may touch all of it.
  bool whole_message = false;  ///< It needs each message entire and alone.
  bool raises_flag = false;    ///< Its CUDA entry is one kernel, which raises the call's flag.
  std::function<void(const resident_board&, cuda_stream)> resident;  ///< Launches its polling kernel.
};

struct node;

/// One output of a node.
struct wire {
  std::shared_ptr<const node> from;
  std::size_t output = 0;
};

/// A signal, or else a constant.
struct operand {
  wire signal;
  std::shared_ptr<const constant> table;
};

/// A stage with its operands. A node without operands is an input.
struct node {
  std::shared_ptr<const stage> what;
  std::vector<operand> operands;
};

inline const port& port_of(const wire& signal) { return signal.from->what->outputs[signal.output]; }

/// Checks a stage against its operands, and returns its first output.
wire connect(stage what, std::vector<operand> operands);
wire make_input(port description);

}  // namespace detail
}  // namespace sluice
