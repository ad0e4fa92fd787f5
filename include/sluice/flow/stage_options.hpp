#pragma once

// What a user's stage declares, and what it is told about each chunk.

#include "sluice/flow/signal.hpp"

namespace sluice {
namespace detail {

/// A function of `(items)` or of `(items, on_gpu)`. Called with `items` alone, it answers for the CPU.
class scratch_function : public std::function<std::size_t(std::size_t)> {
 public:
  scratch_function() = default;
  scratch_function(std::nullptr_t) {}
  template <class F>
    requires(!std::is_same_v<F, scratch_function> && std::is_invocable_v<F&, std::size_t>)
  scratch_function(F bytes) : function(std::move(bytes)) {}
  template <class F>
    requires(!std::is_invocable_v<F&, std::size_t> && std::is_invocable_v<F&, std::size_t, bool>)
  scratch_function(F bytes)
      : function([bytes](std::size_t items) mutable { return bytes(items, false); }),
        on_gpu_([bytes](std::size_t items) mutable { return bytes(items, true); }) {}

  [[nodiscard]] std::size_t on_device(std::size_t items, bool on_gpu) const {
    return on_gpu && on_gpu_ ? on_gpu_(items) : (*this)(items);
  }

 private:
  std::function<std::size_t(std::size_t)> on_gpu_;
};

/// These throw `error`.
[[noreturn]] void refuse_state(std::size_t wanted_bytes, std::size_t declared_bytes);
[[noreturn]] void refuse_resource();

}  // namespace detail

/// What a user's stage declares. If it is all true, the stage's results do not depend on the schedule.
struct stage_options {
  std::string name = "custom";
  sluice::rate rate;
  /// Each signal's span starts this many items before the chunk, with zeros before the stream's start.
  std::size_t history = 0;
  /// The first value of what it carries from chunk to chunk, from `carried`. Chunks then pass it in order.
  std::vector<std::byte> state;
  /// Of its outputs. By default, that of its first signal, and one value for records.
  std::optional<sluice::shape> shape;
  /// The device memory that it needs for a chunk of at most `items`: a function of `(items)` or `(items, on_gpu)`.
  detail::scratch_function scratch_bytes;
  /// Makes what one slot needs, such as a library's handle. It is called for each slot, before the first chunk.
  std::function<std::shared_ptr<void>(std::size_t items, bool on_gpu)> setup;
  std::optional<unsigned> stream;  ///< Pins it to one of the chunk's streams, from 0 to 7.

  /// Its launches may be replayed: they depend on its spans alone, and not on `last` or on `known` positions.
  bool capturable = false;
  /// Its kernels read positions, through the `get` of the context's extents.
  bool reads_position = false;
  /// It reads its count with `get`, so it can follow a stage of varying rate. Its spans are then upper bounds.
  bool takes_records = false;
  /// It may touch its buffers up to the size of a full chunk, whatever the length of their spans.
  bool padded = false;

  sluice::dims dims;  ///< Of its outputs, in place of `shape`.
  /// Each signal's span ends this many items after the chunk, with zeros after the stream's end.
  std::size_t ahead = 0;
  /// For a stage that makes one output of `rate.lead + 1` items. Unless they are dropped, the items after the last
  /// whole group give one more output in the call that `ends_stream`, whose spans have zeros for the rest.
  std::optional<sluice::leftover> leftover;
  /// With `records` it writes how many it gave to `context.records`. With `summary` it keeps a state, and its output
  /// span is empty except when a result is due.
  sluice::yield yield = yield::fixed;
  /// There is room for this many records for each item of a chunk, and `extra_records` more.
  std::size_t records_per_item = 1;
  std::size_t extra_records = 1;
  /// Lets a summary be split across devices and ranks, each of which starts from `state`: it adds the state of a later
  /// range to that of an earlier one, on the host. `merged` makes one.
  std::function<void(std::span<std::byte> earlier, std::span<const std::byte> later)> merge;
  /// What its spans hold in place of the zeros outside the stream.
  sluice::edge edge = edge::zero;
};

template <class T>
std::vector<std::byte> carried(const T& first_value) {
  return detail::bytes_of(std::span(&first_value, 1));
}

/// For a state that is an array.
template <class T>
std::vector<std::byte> carried(const std::vector<T>& first_values) {
  return detail::bytes_of(std::span(first_values));
}

/// A `merge` that sets each T of the state to `combine(earlier, later)`.
template <class T, class Combine>
auto merged(Combine combine) {
  return [combine](std::span<std::byte> earlier, std::span<const std::byte> later) {
    if (earlier.size() % sizeof(T) != 0) detail::refuse_state(sizeof(T), earlier.size());
    auto* const into = reinterpret_cast<T*>(earlier.data());
    const auto* const from = reinterpret_cast<const T*>(later.data());
    for (std::size_t at = 0; at < earlier.size() / sizeof(T); ++at) into[at] = combine(into[at], from[at]);
  };
}

/// What a user's stage is told about one chunk. Its memory is the device's, and is lent for that chunk alone.
class context {
 public:
  explicit context(const detail::call& arguments)
      : stream(arguments.stream),
        input(arguments.in),
        output(arguments.out),
        last(arguments.last),
        scratch(arguments.scratch),
        scratch_bytes(arguments.scratch_bytes),
        ends_stream(arguments.ends_stream),
        records(arguments.records != nullptr ? &arguments.records->count : nullptr),
        gaps(arguments.gaps),
        state_(arguments.state),
        state_bytes_(arguments.state_bytes),
        resource_(arguments.resource) {}

  cuda_stream stream;  ///< Queue all work here, and do not wait for it.
  extent_ref input;    ///< Without the history and the look-ahead.
  extent_ref output;
  /// No chunk follows on this device. A stage that gives records or a summary gets this call even with no items.
  bool last;
  void* scratch;
  std::size_t scratch_bytes;
  bool ends_stream;        ///< No chunk follows anywhere, so the stream ends with `input`.
  std::uint64_t* records;  ///< Where a stage that gives records writes their number. It starts at zero.
  /// In host memory, and in order: the stretches of its signals that are absent, at least as far as its spans go.
  std::span<const extent> gaps;

  /// Throws `error` if the stage declared less state than that.
  template <class T>
  [[nodiscard]] T* state() const {
    constexpr std::size_t bytes = sizeof(std::conditional_t<std::is_void_v<T>, char, T>);
    if (bytes > state_bytes_) detail::refuse_state(bytes, state_bytes_);
    return static_cast<T*>(state_);
  }
  /// What `setup` made for this slot. Throws `error` if it made nothing.
  template <class T>
  [[nodiscard]] T& resource() const {
    if (resource_ == nullptr) detail::refuse_resource();
    return *static_cast<T*>(resource_);
  }

 private:
  void* state_;
  std::size_t state_bytes_;
  void* resource_;
};

namespace detail {

/// Where the span of one operand or output lies.
struct span_rule {
  std::size_t width = 0;  ///< Zero for a table.
  std::size_t before = 0;
  std::size_t after = 0;   ///< A table's length, or a signal's values of look-ahead.
  std::size_t at_end = 0;  ///< More of them in the call that ends the stream.
  bool output = false;

  [[nodiscard]] std::size_t size(const call& arguments) const {
    const std::size_t items = (output ? arguments.out : arguments.in).known.count;
    return before + items * width + after + (arguments.ends_stream ? at_end : 0);
  }
};

/// A user's stage on its way to being connected.
struct custom_stage {
  stage made;
  std::vector<operand> operands;
  std::vector<span_rule> rules;  ///< For each buffer of a call.

  /// Of the outputs' ports only the types count. Throws `usage_error` for options that do not go together.
  custom_stage(const stage_options& declared, std::vector<operand> reads, std::span<const std::size_t> value_bytes,
               std::vector<port> outputs, reading how);

  /// Either entry may be empty. Returns a wire for each output.
  std::vector<wire> finish(entry cpu, entry cuda) &&;
};

}  // namespace detail
}  // namespace sluice
