#pragma once

#include "sluice/detail/item_launchers.hpp"
#include "sluice/flow/reduce.hpp"

namespace sluice {

inline namespace SLUICE_COMPILER {

/// For each value, the reduction of it and all before it along one dimension of its item, as `numpy.cumsum` gives with
/// `sum`. A negative `axis` counts from the last.
template <detail::signal_like X, detail::reducer_of<typename X::value_type> Reducer>
signal<detail::result_t<Reducer>> scan_axis(const X& values, int axis, Reducer reducer) {
  return signal<detail::result_t<Reducer>>(detail::add_scan_axis(
      detail::fuse_input(values), axis, detail::reducer_loops<Reducer, typename X::value_type>::for_scan(reducer),
      detail::kernels_of_scan<X, Reducer>()));
}

}  // namespace SLUICE_COMPILER
}  // namespace sluice
