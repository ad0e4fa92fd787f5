#pragma once

// Expressions: maps that have not become a stage yet, and so can still fuse. An expression's evaluator is a tree of
// plain structs that a kernel takes by value; `bind` gives each leaf its buffer, in the operands' order.

#include "sluice/device/memory.hpp"
#include "sluice/flow/generate.hpp"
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
/// `first` and the others joined by `between`, or a short word if that would be long.
std::string join_formulas(const char* before, const std::vector<std::string>& parts, const char* between,
                          const char* after);

enum class leaf : std::uint8_t { signal, scalar, array };

template <class T, leaf Kind>
struct load {
  static constexpr bool positional = false;
  const T* data = nullptr;
  std::size_t size = 0;

  SLUICE_FN void bind(void* const*& next) { data = static_cast<const T*>(*next++); }
  SLUICE_FN auto operator()(const place& where) const {
    if constexpr (Kind == leaf::array) {
      return device_span<const T>(data, size);
    } else {
      return data[Kind == leaf::signal ? where.index : 0];
    }
  }
};

template <class T>
struct literal {
  static constexpr bool positional = false;
  T value;

  SLUICE_FN void bind(void* const*&) {}
  SLUICE_FN T operator()(const place&) const { return value; }
};

template <class Which>
struct coordinate {
  static constexpr bool positional = std::is_same_v<Which, at::position_t>;

  SLUICE_FN void bind(void* const*&) {}
  SLUICE_FN auto operator()(const place& where) const {
    if constexpr (positional) {
      return where.position();
    } else {
      return std::is_same_v<Which, at::channel_t> ? where.column() / where.form.length
                                                  : where.index % where.form.length;
    }
  }
};

template <std::size_t Index, class Evaluator>
struct child {
  Evaluator evaluator;
};

template <class F, class Indices, class... Children>
struct applied;

template <class F, std::size_t... Index, class... Children>
struct applied<F, std::index_sequence<Index...>, Children...> : child<Index, Children>... {
  static constexpr bool positional = (Children::positional || ...);
  F function;

  SLUICE_FN void bind(void* const*& next) { (static_cast<child<Index, Children>&>(*this).evaluator.bind(next), ...); }
  SLUICE_FN auto operator()(const place& where) const {
    return function(static_cast<const child<Index, Children>&>(*this).evaluator(where)...);
  }
};

template <class Evaluator>
using value_of = std::invoke_result_t<const Evaluator&, place>;

template <class Evaluator>
SLUICE_FN Evaluator bound(Evaluator evaluator, void* const* buffers) {
  evaluator.bind(buffers);
  return evaluator;
}

inline namespace SLUICE_COMPILER {

#ifdef __CUDACC__
template <class Evaluator>
struct serve_map {
  Evaluator evaluator;
  shape form;
  unsigned operands;

  __device__ void operator()(void* const* buffers, extent items) const {
    const Evaluator body = bound(evaluator, buffers);
    auto* const out = static_cast<value_of<Evaluator>*>(buffers[operands]);
    for (std::size_t each = threadIdx.x; each < items.count * form.width(); each += blockDim.x) {
      out[each] = body(place{each, items.position, form});
    }
  }
};
#endif

}  // namespace SLUICE_COMPILER
}  // namespace detail

inline namespace SLUICE_COMPILER {

/// What arithmetic on signals, and `map`, return. Hold it in `auto` to go on fusing, or in a `signal` to stop.
template <class Evaluator>
struct expression {
  using evaluator = Evaluator;
  using value_type = detail::value_of<Evaluator>;

  Evaluator tree;
  std::vector<detail::operand> operands;
  std::string formula;

  [[nodiscard]] detail::wire lower(const std::string& name = {}, placement where = {}) const {
    detail::stage made{
        .name = name.empty() ? formula : name, .formula = name.empty() ? "" : formula, .stream = where.stream};
    const shape form = detail::common_shape(made.name, operands);
    detail::generate<value_type, 4>(made, form, [unbound = tree](const detail::call& arguments) {
      return detail::bound(unbound, arguments.buffers.data());
    });
    made.reads = detail::reading::each_value;
    made.launches.takes_records = true;
    made.launches.reads_position = Evaluator::positional;
#ifdef __CUDACC__
    const detail::serve_map<Evaluator> serve{tree, form, static_cast<unsigned>(operands.size())};
    made.resident = detail::resident_launcher(serve, detail::block_threads);
#endif
    return detail::connect(std::move(made), operands);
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
expression<load<T, leaf::signal>> as_expression(const signal<T>& from) {
  return {{}, {{wire_of(from)}}, from.name()};
}
template <class T>
expression<load<device_t<T>, leaf::array>> as_expression(const constants<T>& from) {
  return {{nullptr, from.size()}, {{{}, constant_of(from)}}, "table"};
}
template <class T>
  requires(!std::is_array_v<T>)
expression<load<device_t<T>, leaf::scalar>> as_expression(const parameter<T>& from) {
  return {{}, {{{}, constant_of(from)}}, "parameter"};
}
inline expression<coordinate<at::position_t>> as_expression(at::position_t) { return {{}, {}, "position"}; }
inline expression<coordinate<at::channel_t>> as_expression(at::channel_t) { return {{}, {}, "channel"}; }
inline expression<coordinate<at::bin_t>> as_expression(at::bin_t) { return {{}, {}, "bin"}; }

template <class F, class... Children>
auto fuse(std::string formula, F function, const expression<Children>&... children) {
  static_assert(std::is_invocable_v<const F&, value_of<Children>...>,
                "sluice: the function cannot be called, as const, with the values of these operands");
  using tree = applied<F, std::index_sequence_for<Children...>, Children...>;
  expression<tree> made{tree{{children.tree}..., function}, {}, std::move(formula)};
  (made.operands.insert(made.operands.end(), children.operands.begin(), children.operands.end()), ...);
  return made;
}

template <class F, class... Children>
auto fuse_call(F function, const expression<Children>&... children) {
  std::vector<std::string> formulas;
  (formulas.push_back(children.formula), ...);
  return fuse(join_formulas("map(", formulas, ", ", ")"), function, children...);
}

}  // namespace SLUICE_COMPILER
}  // namespace detail

inline namespace SLUICE_COMPILER {

/// Applies a `SLUICE_FN` functor or lambda to each value. Its operands are signals, expressions, tables, parameters
/// and those in `sluice::at`. It fuses with the maps around it.
template <class F, class... Operands>
auto map(F function, const Operands&... operands) {
  return detail::fuse_call(function, detail::as_expression(operands)...);
}

/// Ends fusion: the expression becomes a kernel of its own, whose name is that of its signal too.
template <detail::signal_like X>
detail::signal_for<X> stage(const std::string& name, const X& computed, placement where = {}) {
  return detail::signal_for<X>(detail::as_expression(computed).lower(name, where));
}

}  // namespace SLUICE_COMPILER
}  // namespace sluice
