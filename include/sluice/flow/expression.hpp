#pragma once

// Expressions: maps that have not become a stage yet, and so can still fuse.

#include "sluice/detail/mistakes.hpp"
#include "sluice/detail/reader.hpp"
#include "sluice/flow/resident.hpp"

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

/// How many consecutive values a thread takes when it stores them as they are.
template <class Evaluator>
inline constexpr unsigned map_values =
    values_per_word((Evaluator::facts | leaf_facts{.widest = sizeof(typename Evaluator::value_type)}).widest);

/// The part of a map's stage that depends on its types.
struct map_code {
  port output;
  bool reads_position;
  entry cpu;
  entry cuda;
  decltype(stage::resident) resident;

  map_code(port its_output, bool reads_its_position);
  map_code(const map_code&) = delete;
  ~map_code();

  /// The stage has the input's name. `formula` is what that stands for.
  [[nodiscard]] wire connect_to(const input_description& input, std::string_view formula, placement where) const;
};

inline namespace SLUICE_COMPILER {

#ifdef __CUDACC__
/// A thread takes one pack of consecutive values. Packs start where the output is aligned.
template <class Evaluator, class Out>
__global__ void __launch_bounds__(block_threads)
    map_kernel(const __grid_constant__ reader<Evaluator> from, Out* out, end_flag flag) {
  constexpr std::ptrdiff_t count = map_values<Evaluator>;
  const std::ptrdiff_t size = from.size();
  const std::ptrdiff_t early = values_past_word<count>(out);
  for (std::ptrdiff_t first = (blockIdx.x * block_threads + threadIdx.x) * count - early; first < size;
       first += gridDim.x * block_threads * count) {
    if (first >= 0 && first + count <= size) {
      from.template load<count>(first).store(out + first);
    } else {
      SLUICE_DETAIL_KEEP_LOOP
      for (std::ptrdiff_t at = first < 0 ? 0 : first; at < first + count && at < size; ++at) out[at] = from[at];
    }
  }
  raise_flag(flag);
}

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
wire lower_map(const fused_input<Evaluator>& input, std::string_view formula, placement where) {
  using Out = typename Evaluator::value_type;
  const typename fused_input<Evaluator>::binder bind{input.unbound};
  map_code made(input.template port_of_type<Out>(), Evaluator::facts.reads_position);
  made.cpu = [bind](const call& arguments) {
    const reader<Evaluator> from = bind(arguments);
    spread_over(arguments, from.size(), 1U << 15U, [&](std::size_t begin, std::size_t end) {
      from.copy(begin, end - begin, static_cast<Out*>(arguments.buffers.back()) + begin);
    });
  };
#ifdef __CUDACC__
  made.cuda = [bind](const call& arguments) {
    const reader<Evaluator> from = bind(arguments);
    auto* const out = static_cast<Out*>(arguments.buffers.back());
    constexpr unsigned count = map_values<Evaluator>;
    const std::size_t size = arguments.in.known.count * from.width() + values_past_word<count>(out);
    map_kernel<<<blocks_for(size, block_threads * count), block_threads, 0, arguments.stream>>>(from, out,
                                                                                                arguments.flag);
  };
  made.resident = resident_launcher(serve_map<Evaluator>{input.unbound}, block_threads);
#endif
  return made.connect_to(input, formula, where);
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
    return detail::lower_map(input, name.empty() ? std::string_view() : formula, where);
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
expression<values_leaf<T>> as_expression(const signal<T>& from) {
  return {{}, wire_of(from), from.name()};
}
template <class T>
expression<span_leaf<device_t<T>, false>> as_expression(const table<T>& from) {
  return {{}, constant_of(from), "table"};
}
template <class T>
expression<values_leaf<device_t<T>>> as_expression(const table<T, dims>& from) {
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
inline expression<coordinate_leaf<coordinate::position>> as_expression(at::position_t) {
  return {{}, digest().add("position"), "position"};
}
inline expression<coordinate_leaf<coordinate::channel>> as_expression(at::channel_t) {
  return {{}, digest().add("channel"), "channel"};
}
inline expression<coordinate_leaf<coordinate::bin>> as_expression(at::bin_t) {
  return {{}, digest().add("bin"), "bin"};
}

template <class X>
concept term = requires(const X& x) { as_expression(x); };

template <class X>
using evaluator_for = typename decltype(as_expression(std::declval<const X&>()))::evaluator;

/// A signal or an expression, for a stage that reads the items of its chunk alone.
template <signal_like X>
fused_input<evaluator_for<X>> fuse_input(const X& values) {
  const auto given = as_expression(values);
  return {given.formula, given.tree, given.operands};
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
  expression<tree> made{tree{{{children.tree}...}, function}, {}, std::move(formula)};
  (made.operands.append(children.operands), ...);
  made.operands.apply(digest_of(function), sizeof...(Children));
  return made;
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
