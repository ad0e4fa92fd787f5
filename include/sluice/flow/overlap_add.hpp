#pragma once

// Frames that overlap, added up into a stream again.

#include "sluice/detail/stream_launchers.hpp"
#include "sluice/flow/reshape.hpp"

#ifdef __CUDACC__
#include "sluice/kernels/overlap_add.cuh"
#endif

namespace sluice {
namespace detail {

template <class T>
void add_values_of(void* totals, const void* values, std::size_t count) {
  T* __restrict const to = static_cast<T*>(totals);
  for (std::size_t at = 0; at < count; ++at) to[at] = static_cast<T>(to[at] + static_cast<const T*>(values)[at]);
}

}  // namespace detail

inline namespace SLUICE_COMPILER {

/// Overlap-add: lays each frame over the last `overlap` values of the one before, and adds them. A frame gives the
/// `size - overlap` items that no later one overlaps. An expression before it fuses with it.
template <detail::signal_like X>
detail::signal_for<X> unframe(const X& values, std::size_t overlap) {
  const auto input = detail::fuse_input_across_chunks(values);
  using evaluator [[maybe_unused]] = typename decltype(input)::evaluator;
  detail::signal_for<X> added(
      detail::add_overlap_add(input, overlap, detail::add_values_of<typename X::value_type>,
                              SLUICE_DETAIL_KERNELS(1, detail::overlap_add_kernels<evaluator>)));
  return input.values.dims.rank() > 1 ? sluice::unframe(added) : added;
}

}  // namespace SLUICE_COMPILER
}  // namespace sluice
