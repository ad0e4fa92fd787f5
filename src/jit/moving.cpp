#include "jit/moving.hpp"

#include <fmt/core.h>

#include "jit/kernels.hpp"
#include "jit/reducers.hpp"
#include "sluice/detail/rolling_code.hpp"
#include "sluice/flow/events.hpp"
#include "sluice/flow/overlap_add.hpp"

namespace sluice::jit {
namespace {

template <class T, class Reducer>
wire rolling_with(const input& values, const Reducer& reducer, detail::reach window) {
  return detail::add_rolling(values, window, detail::rolling_loops<Reducer, T>::code(reducer),
                             kernels_for("rolling.cuh", values.evaluator("input", spelled<T>()),
                                         fmt::format("rolling_kernels<{}, input>", spelled<Reducer>())));
}

template <class T>
wire overlap_add_of(const input& values, std::size_t overlap) {
  return detail::add_overlap_add(
      values, overlap, detail::add_values_of<T>,
      kernels_for("overlap_add.cuh", values.evaluator("input", spelled<T>()), "overlap_add_kernels<input>"));
}

}  // namespace

wire add_rolling(const input& values, const reducer_choice& reducer, std::size_t history, std::size_t ahead) {
  const auto add = [&]<class Reducer, class T>(Reducer own, T) -> wire {
    if constexpr (detail::counts_absent<Reducer> && sizeof(T) != 8) {
      throw usage_error("rolling finds indices among values of 64 bits");
    } else if constexpr (std::is_same_v<Reducer, sum<T, T>> && !std::is_integral_v<T>) {
      return rolling_with<T>(values, detail::sum_or_nan<T>(), {history, ahead});
    } else {
      return rolling_with<T>(values, own, {history, ahead});
    }
  };
  return with_reducer<wire, extras::indices>(reducer, values.values.type, add);
}

wire add_overlap_add(const input& values, std::size_t overlap) {
  switch (values.values.type) {
    case element_type::f32: return overlap_add_of<float>(values, overlap);
    case element_type::f64: return overlap_add_of<double>(values, overlap);
    case element_type::cf32: return overlap_add_of<complex<float>>(values, overlap);
    case element_type::cf64: return overlap_add_of<complex<double>>(values, overlap);
    default: return overlap_add_of<std::uint64_t>(values, overlap);
  }
}

wire add_snippets(const input& where, const wire& values, const port& record, std::size_t before, std::size_t after,
                  std::size_t spacing) {
  return detail::add_snippets(
      where, values, record, {before, after, spacing},
      kernels_for("snippets.cuh", where.evaluator("passes", "std::uint8_t"), "search_kernels<head_search, passes>"));
}

}  // namespace sluice::jit
