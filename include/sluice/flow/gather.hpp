#pragma once

// The general stage: each output value is any function of the items around it, in any shape and at any rate.

#include "sluice/detail/gather_code.hpp"
#include "sluice/detail/operand_views.hpp"

namespace sluice {

/// Output j starts from item `j * rate.in / rate.out`, rounded down. Counted from there, it may read the items from
/// `-history` to `rate.lead + ahead`. `edge` says what lies outside the stream.
struct gather_options {
  std::string name = "gather";
  sluice::dims dims;  ///< Of an output item. By default it is one value.
  /// An output needs its group of `lead + 1` items to exist, so `{1, n, n - 1}` makes one of each n.
  sluice::rate rate;
  std::size_t history = 0;
  std::size_t ahead = 0;
  sluice::leftover leftover = leftover::drop;  ///< For a last group that is not whole.
  sluice::edge edge = edge::zero;
};

namespace detail {

/// All of a gather but its code and its output. Throws `usage_error` for options that do not go together.
stage gather_stage(const gather_options& declared);

template <class Out, class T, class F, class Indices, class... Others>
struct gather_body;

template <class Out, class T, class F, std::size_t... Index, class... Others>
struct gather_body<Out, T, F, std::index_sequence<Index...>, Others...> {
  static constexpr unsigned items_per_thread = sizeof(Out) <= 16 && sizeof(T) <= 64 ? gather_items_per_thread : 1;
  static constexpr gather_plan::rows rows = gather_plan::rows::padded;
  static constexpr bool reads_tables_alone = sizeof...(Others) != 0 && !(Others::is_signal || ...);

  F function;
  axes first_axes;
  item_range range;
  operand_views<Others...> others;

  void bind(void* const* buffers) { others.bind(buffers); }
  SLUICE_FN Out operator()(const gather_index& at, [[maybe_unused]] std::int64_t item, item_values<T> first,
                           bool checks) const {
    return static_cast<Out>(function(at, signal_view<T>(first, first_axes, range, checks),
                                     nth<Index>(others).view(item, range, checks)...));
  }
  void on_cpu(const call& arguments, const gather_chunk& chunk, std::int64_t begin, std::int64_t end, const T* values,
              std::int64_t item, Out* out) const {
    gather_on_cpu(arguments, chunk, *this, begin, end, values, item, out);
  }
};

template <class Out, class F, class X, class... Others>
constexpr bool gathers() {
  using first = signal_view<typename X::value_type>;
  if constexpr (gives_value<F, gather_index, first, view_for<Others>...>) {
    return std::is_convertible_v<std::invoke_result_t<const F&, gather_index, first, view_for<Others>...>, Out>;
  } else {
    return false;
  }
}

}  // namespace detail

inline namespace SLUICE_COMPILER {

/// Each output value is `function(gather_index, views...)`, with a `signal_view` for each signal, a `table_view` for
/// each table or array parameter, and the value of any other parameter. An expression in first place fuses with it.
template <class Out, class F, detail::signal_like X, class... Others>
signal<detail::device_t<Out>> gather(const gather_options& declared, F function, const X& values,
                                     const Others&... others) {
  using T = typename X::value_type;
  using result = detail::device_t<Out>;
  constexpr bool has_operands = (detail::stage_operand<Others> && ...);
  static_assert(has_operands, "sluice: operands are signals, tables and parameters; wrap an array in table()");
  if constexpr (!has_operands) {
    return detail::stand_in<result>();
  } else if constexpr (detail::gathers<result, F, X, Others...>()) {
    detail::stage to_run = detail::gather_stage(declared);
    to_run.outputs = {detail::port_with_dims<result>(declared.dims)};
    if (declared.dims == values.dims()) to_run.outputs[0].has_bins = values.shape().length != 1;
    to_run.settings = detail::digest_of(function);
    const std::vector<detail::operand> reads{detail::operand_for(others)...};
    const detail::gather_body<result, T, F, std::index_sequence_for<Others...>, detail::operand_view_for<Others>...>
        body{function, detail::axes(values.dims()), detail::range_of(to_run), {reads}};
    return detail::connect_gather<result>(std::move(to_run), values, reads, body);
  } else {
    static_assert(!has_operands,
                  "sluice: a gather's function takes a gather_index, then a signal_view<T> for each signal "
                  "and a table_view<T> for each table, as const, and gives the output's type");
    return detail::stand_in<result>();
  }
}

}  // namespace SLUICE_COMPILER
}  // namespace sluice
