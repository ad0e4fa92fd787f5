#pragma once

// Stages that users write with their own launches.

#include <tuple>

#include "sluice/flow/expression.hpp"
#include "sluice/flow/on_host.hpp"
#include "sluice/flow/stage_options.hpp"

namespace sluice {

/// Joins a callable for `device_span`s and its CPU twin, for `std::span`s, into one.
template <class Gpu, class Cpu>
struct twins : Gpu, Cpu {
  using Gpu::operator();
  using Cpu::operator();
};

template <class Gpu, class Cpu>
twins(Gpu, Cpu) -> twins<Gpu, Cpu>;

namespace detail {

template <class T>
using host_span = std::span<T>;

template <class... Out, std::size_t... Index>
auto signals_from(const std::vector<wire>& wires, std::index_sequence<Index...>) {
  if constexpr (sizeof...(Out) == 1) {
    return signal<Out...>(wires[0]);
  } else {
    return std::tuple(signal<Out>(wires[Index])...);
  }
}

template <std::size_t>
struct any_device_span {
  template <class T>
  operator device_span<T>() const;
};

template <class F, std::size_t... Index>
constexpr bool takes_device_spans(std::index_sequence<Index...>) {
  return sizeof...(Index) != 0 && std::is_invocable_v<F&, const context&, any_device_span<Index>...>;
}

enum class overloads : std::uint8_t { fit, missing, wrong_for_gpu };

/// The compiler's own, since a function may have its GPU overload under nvcc alone.
inline namespace SLUICE_COMPILER {

template <class F, class... Values>
constexpr overloads overloads_of() {
  constexpr std::size_t count = sizeof...(Values);
  if constexpr (std::is_invocable_v<const F&, const context&, device_span<Values>...>) {
    return overloads::fit;
  } else if constexpr (!std::is_invocable_v<const F&, const context&, std::span<Values>...>) {
    return overloads::missing;
  } else {
    // It would run on the CPU alone, though it was clearly meant for a GPU as well.
    const bool has_one = takes_device_spans<F>(std::make_index_sequence<count - 1>()) ||
                         takes_device_spans<F>(std::make_index_sequence<count>()) ||
                         takes_device_spans<F>(std::make_index_sequence<count + 1>());
    return has_one ? overloads::wrong_for_gpu : overloads::fit;
  }
}

/// The entry that calls `function` with spans of these types, or none if it takes no such spans.
template <template <class> class Span, class... Values, class F, std::size_t... Index>
entry entry_for(const F& function, const std::vector<span_rule>& rules, std::index_sequence<Index...>) {
  if constexpr (std::is_invocable_v<const F&, const context&, Span<Values>...>) {
    return [function, rules](const call& arguments) {
      function(context(arguments), Span<Values>(static_cast<Values*>(arguments.buffers[Index]) - rules[Index].before,
                                                rules[Index].size(arguments))...);
    };
  } else {
    return nullptr;
  }
}

template <class... Values, class F>
std::vector<wire> finish_with(custom_stage declared, const F& function) {
  declared.made.settings.add(digest_of(function));
  entry cpu = entry_for<host_span, Values...>(function, declared.rules, std::index_sequence_for<Values...>());
  entry cuda = entry_for<device_span, Values...>(function, declared.rules, std::index_sequence_for<Values...>());
  return std::move(declared).finish(std::move(cpu), std::move(cuda));
}

}  // namespace SLUICE_COMPILER
}  // namespace detail

inline namespace SLUICE_COMPILER {

/// A stage that launches what it likes. `function(context, operands..., outputs...)` gets `device_span`s on a GPU;
/// an overload for `std::span`s is its CPU twin. Either may be missing. Several threads may call it at once, for
/// different chunks. It is not called for a chunk that has nothing for it. Returns a signal, or a tuple of them.
template <class... Out, class F, class... Operands>
  requires(!std::is_convertible_v<F, std::vector<element_type>>)
auto custom(const stage_options& declared, const F& function, const Operands&... operands) {
  constexpr bool has_operands = (detail::stage_operand<Operands> && ...);
  static_assert(sizeof...(Out) != 0, "sluice: name the types of the stage's outputs, as in custom<float>(...)");
  static_assert(has_operands, "sluice: operands are signals, tables and parameters; wrap an array in table()");
  if constexpr (sizeof...(Out) == 0) {
    return detail::stand_in<detail::first_value_t<Operands...>>();
  } else {
    std::vector<detail::wire> wires;
    if constexpr (has_operands) {
      constexpr auto found = detail::overloads_of<F, const typename Operands::value_type..., Out...>();
      static_assert(found != detail::overloads::missing,
                    "sluice: a stage is called, as const, with a context and a span for each operand and each output");
      static_assert(
          found != detail::overloads::wrong_for_gpu,
          "sluice: the stage's GPU overload must be const, and take the device_spans of its CPU twin's types");
      const std::size_t value_bytes[] = {sizeof(typename Operands::value_type)..., 0};
      wires = detail::finish_with<const typename Operands::value_type..., Out...>({declared,
                                                                                   {detail::operand_for(operands)...},
                                                                                   value_bytes,
                                                                                   {detail::port_for<Out>({})...},
                                                                                   detail::reading::items},
                                                                                  function);
    }
    return detail::signals_from<Out...>(wires, std::index_sequence_for<Out...>());
  }
}

/// The same for a stage that changes `values` in place: `function(context, values, operands...)`.
/// Other readers of `values` still see it unchanged.
template <class F, detail::signal_like X, class... Operands>
detail::signal_for<X> update(const stage_options& declared, F function, const X& values, const Operands&... operands) {
  using T = typename X::value_type;
  constexpr bool has_operands = (detail::stage_operand<Operands> && ...);
  static_assert(has_operands, "sluice: operands are signals, tables and parameters; wrap an array in table()");
  if constexpr (has_operands) {
    constexpr auto found = detail::overloads_of<F, T, const typename Operands::value_type...>();
    static_assert(found != detail::overloads::missing,
                  "sluice: an update is called, as const, with a context, a span to change and one for each operand");
    static_assert(found != detail::overloads::wrong_for_gpu,
                  "sluice: the stage's GPU overload must be const, and take the device_spans of its CPU twin's types");
    const std::size_t value_bytes[] = {sizeof(T), sizeof(typename Operands::value_type)...};
    return signal<T>(detail::finish_with<T, const typename Operands::value_type...>(
        {declared,
         {detail::operand_for(values), detail::operand_for(operands)...},
         value_bytes,
         {detail::port_for<T>({})},
         detail::reading::in_place},
        function)[0]);
  } else {
    return values;
  }
}

}  // namespace SLUICE_COMPILER
}  // namespace sluice
