#pragma once

// Stages that users write with their own launches.

#include <tuple>

#include "sluice/device/memory.hpp"
#include "sluice/flow/expression.hpp"
#include "sluice/flow/on_host.hpp"

namespace sluice {

/// What a user's stage declares. If it is all true, the stage's results do not depend on the schedule.
struct stage_options {
  std::string name = "custom";
  sluice::rate rate;
  /// Each signal's span starts this many items before the chunk, with zeros before the stream's start.
  std::size_t history = 0;
  /// The first value of what it carries from chunk to chunk, from `carried`. Chunks then pass it in order.
  std::vector<std::byte> state;
  std::optional<sluice::shape> shape;  ///< Of its outputs. By default, that of its first signal.
  /// The device memory that it needs for a chunk of at most this many input items.
  std::function<std::size_t(std::size_t items)> scratch_bytes;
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
};

template <class T>
std::vector<std::byte> carried(const T& first_value) {
  return detail::bytes_of(std::span(&first_value, 1));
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
        state_(arguments.state),
        resource_(arguments.resource) {}

  cuda_stream stream;  ///< Queue all work here, and do not wait for it.
  extent_ref input;    ///< Without the history.
  extent_ref output;
  bool last;
  void* scratch;
  std::size_t scratch_bytes;

  template <class T>
  [[nodiscard]] T* state() const {
    return static_cast<T*>(state_);
  }
  /// What `setup` made for this slot.
  template <class T>
  [[nodiscard]] T& resource() const {
    return *static_cast<T*>(resource_);
  }

 private:
  void* state_;
  void* resource_;
};

/// Joins a callable for `device_span`s and its CPU twin, for `std::span`s, into one.
template <class Gpu, class Cpu>
struct twins : Gpu, Cpu {
  using Gpu::operator();
  using Cpu::operator();
};

template <class Gpu, class Cpu>
twins(Gpu, Cpu) -> twins<Gpu, Cpu>;

namespace detail {

/// How long the span of one operand or output is.
struct span_rule {
  std::size_t width = 0;  ///< Zero for a table.
  std::size_t extra = 0;  ///< A table's length, or a signal's values of history.
  bool output = false;

  template <template <class> class Span, class T>
  Span<T> apply(void* buffer, const call& arguments) const {
    const std::size_t size = (output ? arguments.out : arguments.in).known.count * width + extra;
    return {static_cast<T*>(buffer) - (width != 0 ? extra : 0), size};
  }
};

template <class T>
using host_span = std::span<T>;

/// All of a user's stage but its code and outputs. `rules` gets one for each operand.
stage declared_stage(const stage_options& declared, const std::vector<operand>& operands,
                     std::initializer_list<std::size_t> value_bytes, std::vector<span_rule>& rules);

template <class X>
operand operand_for(const X& given) {
  if constexpr (signal_like<X>) {
    return {wire_of(signal_for<X>(given))};
  } else {
    return {{}, constant_of(given)};
  }
}

/// The entry that calls `function` with spans of these types, or none if it takes no such spans.
template <template <class> class Span, class... Values, class F, std::size_t... Index>
entry entry_for(const F& function, const std::vector<span_rule>& rules, std::index_sequence<Index...>) {
  if constexpr (std::is_invocable_v<const F&, const context&, Span<Values>...>) {
    return [function, rules](const call& arguments) {
      function(context(arguments), rules[Index].template apply<Span, Values>(arguments.buffers[Index], arguments)...);
    };
  } else {
    return nullptr;
  }
}

template <class... Values, class F>
void set_entries(stage& made, const F& function, const std::vector<span_rule>& rules) {
  static_assert(std::is_invocable_v<const F&, const context&, device_span<Values>...> ||
                    std::is_invocable_v<const F&, const context&, std::span<Values>...>,
                "sluice: a stage is called, as const, with a context and a span for each operand and each output");
  made.cuda = entry_for<device_span, Values...>(function, rules, std::index_sequence_for<Values...>());
  made.cpu = entry_for<host_span, Values...>(function, rules, std::index_sequence_for<Values...>());
}

template <class... Out, std::size_t... Index>
auto signals_from(const std::vector<wire>& wires, std::index_sequence<Index...>) {
  if constexpr (sizeof...(Out) == 1) {
    return signal<Out...>(wires[0]);
  } else {
    return std::tuple(signal<Out>(wires[Index])...);
  }
}

/// One signal, or a tuple of them.
template <class... Out>
auto outputs_of(const wire& first) {
  std::vector<wire> wires;
  while (wires.size() < sizeof...(Out)) wires.push_back({first.from, wires.size()});
  return signals_from<Out...>(wires, std::index_sequence_for<Out...>());
}

inline shape first_shape(const std::vector<operand>& operands) {
  for (const operand& each : operands) {
    if (!each.table) return port_of(each.signal).shape;
  }
  return {};
}

}  // namespace detail

/// A stage that launches what it likes. `function(context, operands..., outputs...)` gets `device_span`s on a GPU;
/// an overload for `std::span`s is its CPU twin. Either may be missing. Several threads may call it at once, for
/// different chunks. It is not called for a chunk that has nothing for it. Returns a signal, or a tuple of them.
template <class... Out, class F, class... Operands>
auto custom(const stage_options& declared, const F& function, const Operands&... operands) {
  static_assert(sizeof...(Out) != 0, "sluice: name the types of the stage's outputs, as in custom<float>(...)");
  std::vector<detail::operand> reads{detail::operand_for(operands)...};
  std::vector<detail::span_rule> rules;
  detail::stage made = detail::declared_stage(declared, reads, {sizeof(typename Operands::value_type)...}, rules);
  const shape form = declared.shape.value_or(detail::first_shape(reads));
  made.outputs = {detail::port_for<Out>(form)...};
  rules.insert(rules.end(), sizeof...(Out), {form.width(), 0, true});
  detail::set_entries<const typename Operands::value_type..., Out...>(made, function, rules);
  return detail::outputs_of<Out...>(detail::connect(std::move(made), std::move(reads)));
}

/// The same for a stage that changes `values` in place: `function(context, values, operands...)`.
/// Other readers of `values` still see it unchanged.
template <class F, detail::signal_like X, class... Operands>
detail::signal_for<X> update(const stage_options& declared, F function, const X& values, const Operands&... operands) {
  using T = typename X::value_type;
  if (declared.history != 0 || declared.rate != rate{} || declared.shape) {
    throw usage_error("stage '" + declared.name + "' updates in place, so it cannot have history, a rate or a shape");
  }
  std::vector<detail::operand> reads{detail::operand_for(values), detail::operand_for(operands)...};
  std::vector<detail::span_rule> rules;
  detail::stage made =
      detail::declared_stage(declared, reads, {sizeof(T), sizeof(typename Operands::value_type)...}, rules);
  made.reads = detail::reading::in_place;
  made.outputs = {detail::port_for<T>(detail::first_shape(reads))};
  detail::set_entries<T, const typename Operands::value_type...>(made, function, rules);
  return signal<T>(detail::connect(std::move(made), std::move(reads)));
}

}  // namespace sluice
