#pragma once

// Expressions: maps that have not become a stage yet, and so can still fuse.

#include "sluice/detail/fused_input.hpp"
#include "sluice/detail/launchers.hpp"
#include "sluice/detail/mistakes.hpp"
#include "sluice/detail/resident.hpp"
#include "sluice/detail/row_signal.hpp"
#include "sluice/device/memory.hpp"

#ifdef __CUDACC__
#include "sluice/kernels/map.cuh"
#endif

namespace sluice {

/// Operands of a map that say where its value lies.
namespace at {

struct position_t {};
struct channel_t {};
struct bin_t {};

inline constexpr position_t position;  ///< The item's position in the stream, as a `std::uint64_t`.
inline constexpr channel_t channel;    ///< The value's channel, as a `std::size_t`.
inline constexpr bin_t bin;            ///< The value's place within its frame, as a `std::size_t`.

}  // namespace at

/// For `stage`.
struct placement {
  std::optional<unsigned> stream;  ///< Pins the stage to one of the chunk's streams, from 0 to 7.
};

namespace detail {

/// The common shape of a stage's signals. Throws `usage_error` if they differ.
shape common_shape(const std::string& stage_name, const std::vector<operand>& operands);
/// The parts joined by `between`, or a short word if that would be long.
std::string join_formulas(const char* before, std::initializer_list<std::string_view> parts, const char* between,
                          const char* after);

inline namespace SLUICE_COMPILER {

#ifdef __CUDACC__
template <class Evaluator>
struct serve_map {
  reader<Evaluator> unbound;

  __device__ void operator()(void* const* buffers, extent items) const {
    reader<Evaluator> from = unbound;
    from.tree.bind(buffers);
    from.chunk.items = {items};
    auto* const out = static_cast<typename Evaluator::value_type*>(*buffers);
    SLUICE_DETAIL_KEEP_LOOP
    for (unsigned each = threadIdx.x; each < from.size(); each += blockDim.x) out[each] = from[each];
  }
};
#endif

template <class Evaluator>
wire lower_map(const fused_input<Evaluator>& input, const map_options& options) {
#ifdef __CUDACC__
  const serve_map<Evaluator> serve{{{{}, divider64(input.values.dims.count())}, input.tree}};
  return add_map(input, options, SLUICE_DETAIL_KERNELS(1, map_kernels<Evaluator>),
                 resident_launcher(serve, block_threads));
#else
  return add_map(input, options, {});
#endif
}

}  // namespace SLUICE_COMPILER
}  // namespace detail

inline namespace SLUICE_COMPILER {

/// What arithmetic on signals, and `map`, return. Hold it in `auto` to go on fusing, or in a `signal` to stop.
template <class Evaluator>
struct expression {
  using evaluator = Evaluator;
  using value_type = typename Evaluator::value_type;

  Evaluator tree;
  detail::operand_list operands;
  std::string formula;

  /// These throw `usage_error` if the operands cannot be broadcast together.
  [[nodiscard]] sluice::dims dims() const { return detail::broadcast_form(formula, operands).dims; }
  [[nodiscard]] sluice::shape shape() const { return detail::broadcast_form(formula, operands).shape; }

  [[nodiscard]] detail::wire lower(const std::string& name = {}, placement where = {}) const {
    const detail::fused_input<Evaluator> input(name.empty() ? formula : name, tree, operands);
    detail::wire stored =
        detail::lower_map(input, {name.empty() ? std::string_view() : formula, !name.empty(), where.stream});
    if constexpr (detail::follows_transform<Evaluator>) {
      stored = with_link(
          stored, {link_for(input), SLUICE_DETAIL_KERNELS(detail::kernels_for_rows,
                                                          detail::store_rows_kernels<detail::rows_of_map<Evaluator>>)});
    }
    return stored;
  }
};

}  // namespace SLUICE_COMPILER

namespace detail {
inline namespace SLUICE_COMPILER {

template <class Evaluator>
expression<Evaluator> as_expression(const expression<Evaluator>& already) {
  return already;
}
template <class T>
expression<values_leaf<T, true>> as_expression(const signal<T>& from) {
  return {{}, wire_of(from), from.name()};
}
template <class T, class Rows>
expression<linked_leaf<values_leaf<T, true>, Rows>> as_expression(const row_signal<T, Rows>& from) {
  return {{}, wire_of(from), from.name()};
}
template <class T>
expression<span_leaf<device_t<T>, false>> as_expression(const table<T>& from) {
  return {{}, constant_of(from), "table"};
}
template <class T>
expression<values_leaf<device_t<T>, false>> as_expression(const table<T, dims>& from) {
  return {{}, constant_of(from), "table"};
}
template <class T>
expression<span_leaf<device_t<T>, true>> as_expression(const parameter<T[]>& from) {
  return {{}, constant_of(from), "table"};
}
template <class T>
  requires(!std::is_array_v<T>)
expression<parameter_leaf<device_t<T>>> as_expression(const parameter<T>& from) {
  return {{}, constant_of(from), "parameter"};
}
inline expression<position_leaf> as_expression(at::position_t) { return {{}, digest().add("position"), "position"}; }
inline expression<column_leaf> as_expression(at::channel_t) { return {{{}, true}, digest().add("channel"), "channel"}; }
inline expression<column_leaf> as_expression(at::bin_t) { return {{}, digest().add("bin"), "bin"}; }

template <class X>
concept term = requires(const X& x) { as_expression(x); };

template <class X>
using evaluator_for = typename decltype(as_expression(std::declval<const X&>()))::evaluator;

/// A signal or an expression, for a stage that reads the items of its chunk alone.
template <signal_like X>
auto fuse_input(const X& values) {
  if constexpr (requires { values.tree; }) {
    return fused_input<typename X::evaluator>(values.formula, values.tree, values.operands);
  } else {
    return fused_input<plain_leaf<typename X::value_type>>(wire_of(signal_for<X>(values)));
  }
}

/// The evaluator of what that gives.
template <class X>
using input_evaluator = typename decltype(fuse_input(std::declval<const X&>()))::evaluator;

/// The same for a stage that can join the kernel of a transform before it.
template <signal_like X>
auto fuse_rows(const X& values) {
  if constexpr (requires { typename X::rows; }) {
    return fused_input<linked_leaf<plain_leaf<typename X::value_type>, typename X::rows>>(wire_of(values));
  } else {
    return fuse_input(values);
  }
}

/// The same for a stage with history or look-ahead, which reads those items with `or_zero`. An expression that a later
/// chunk could not compute again becomes a kernel of its own.
template <signal_like X>
auto fuse_input_across_chunks(const X& values) {
  if constexpr (evaluator_for<X>::facts.lasts_one_chunk) {
    return fuse_input(signal_for<X>(values));
  } else {
    return fuse_input(values);
  }
}

template <class F, class... Children>
auto fuse(std::string formula, F function, const expression<Children>&... children) {
  using tree = applied<F, std::index_sequence_for<Children...>, Children...>;
  expression<tree> fused{tree{{{children.tree}...}, function}, {}, std::move(formula)};
  (fused.operands.append(children.operands), ...);
  fused.operands.apply(digest_of(function), sizeof...(Children));
  return fused;
}

template <class F, class... Children>
auto fuse_call(F function, const expression<Children>&... children) {
  return fuse(join_formulas("map(", {children.formula...}, ", ", ")"), function, children...);
}

}  // namespace SLUICE_COMPILER
}  // namespace detail

inline namespace SLUICE_COMPILER {

/// Applies a `SLUICE_FN` functor or lambda to each value. Its operands are signals, expressions, tables, parameters
/// and those in `sluice::at`. It fuses with the maps around it.
template <class F, class... Operands>
auto map(F function, const Operands&... operands) {
  constexpr bool has_operands = (detail::term<Operands> && ...);
  static_assert(has_operands,
                "sluice: a map reads signals, tables and parameters; wrap an array in table(), and keep a "
                "number in the function");
  if constexpr (!has_operands) {
    return detail::stand_in<detail::meant_result_t<F, Operands...>>();
  } else if constexpr (detail::gives_value<F, typename detail::evaluator_for<Operands>::value_type...>) {
    return detail::fuse_call(function, detail::as_expression(operands)...);
  } else {
    static_assert(
        !has_operands,
        "sluice: the function cannot be called, as const, with the values of these operands, or gives no value");
    return detail::stand_in<detail::meant_result_t<F, Operands...>>();
  }
}

/// Ends fusion: the expression becomes a kernel of its own, whose name is that of its signal too.
template <detail::signal_like X>
detail::signal_for<X> stage(const std::string& name, const X& computed, placement where = {}) {
  return detail::signal_for<X>(detail::as_expression(computed).lower(name, where));
}

}  // namespace SLUICE_COMPILER
}  // namespace sluice
