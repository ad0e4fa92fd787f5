#pragma once

// Stages for the events that a boolean signal marks: a dead time, the values at them, and those around each.

#include "sluice/detail/stream_launchers.hpp"
#include "sluice/flow/records.hpp"
#include "sluice/kernels/snippets.hpp"

#ifdef __CUDACC__
#include "sluice/kernels/snippets.cuh"
#endif

namespace sluice {

/// What `snippets` gives: a `hit`, and its channel's values around it.
template <class T, std::size_t Size>
struct snippet {
  std::uint64_t position;
  std::uint32_t channel;
  std::uint32_t bin;
  T value;
  T values[Size];

  bool operator==(const snippet&) const = default;
};

inline namespace SLUICE_COMPILER {

/// `where`, less each true that comes within `items` after one that was kept. Each value of an item is on its own. Such
/// a stage is sequential.
template <detail::signal_like X>
signal<bool> hold_off(const X& where, std::uint64_t items) {
  static_assert(std::is_same_v<typename X::value_type, bool>, "sluice: hold_off takes booleans, such as x > 0");
  return signal<bool>(detail::add_hold_off(wire_of(detail::signal_for<X>(where)), items));
}

/// The values where `where` is true. Selections by the same signal can be joined.
template <detail::signal_like X, detail::signal_like Where>
detail::signal_for<X> filter(const X& values, Where where) {  // NOLINT(performance-unnecessary-value-param)
  using T = typename X::value_type;
  static_assert(std::is_same_v<typename Where::value_type, bool>, "sluice: filter takes a predicate, or booleans");
  const auto kept = detail::fuse_input(values);
  const detail::stage_input marks(wire_of(detail::signal_for<Where>(where)));
  detail::require_same_dims("filter", kept, marks);
  using search [[maybe_unused]] = detail::mask_search<T, typename decltype(kept)::evaluator>;
  return detail::signal_for<X>(
      detail::add_selection(marks, kept, detail::port_for<T>({}), false,
                            SLUICE_DETAIL_KERNELS(detail::both_search_kernels,
                                                  detail::search_kernels<search, detail::plain_leaf<std::uint8_t>>)));
}

/// A record for each value where `where` is true, with its channel's values from `Before` items earlier up to `After`
/// items later, which is left out. Outside the stream those are zeros. A chunk has room for one record in `spacing`
/// values, and the run fails if it gives more. Zero leaves the choice to sluice.
template <std::size_t Before, std::size_t After, detail::signal_like X, detail::signal_like Where>
auto snippets(const X& values, const Where& where, std::size_t spacing = 0) {
  using T = typename X::value_type;
  using record = snippet<T, Before + After>;
  static_assert(std::is_same_v<typename Where::value_type, bool>, "sluice: snippets takes booleans, such as x > 0");
  static_assert(Before + After != 0, "sluice: a snippet holds at least one value");
  static_assert(alignof(T) <= sizeof(detail::snippet_head),
                "sluice: snippets takes values aligned to at most 16 bytes");
  const auto marks = detail::fuse_input_across_chunks(where);
  using evaluator [[maybe_unused]] = typename decltype(marks)::evaluator;
  return signal<record>(detail::add_snippets(
      marks, wire_of(detail::signal_for<X>(values)), detail::port_for<record>({}), {Before, After, spacing},
      SLUICE_DETAIL_KERNELS(detail::both_search_kernels, detail::search_kernels<detail::head_search, evaluator>)));
}

}  // namespace SLUICE_COMPILER
}  // namespace sluice
