#pragma once

// A function of each value's neighbours within its item. The values around a tile of the item, edges and all, are
// computed once into shared memory or the CPU's cache, so an expression before it fuses, and the function reads plain
// memory.

#include "sluice/detail/gather_cpu.hpp"
#include "sluice/detail/item_launchers.hpp"
#include "sluice/flow/expression.hpp"

#ifdef __CUDACC__
#include "sluice/kernels/stencil.cuh"
#endif

namespace sluice {
namespace detail {

template <class T, class F, class Out>
void stencil_row(const call& arguments, const void* given, const stencil_reach& reach, const void* first, int count,
                 void* out) {
  fill_values(arguments, static_cast<Out*>(out), count,
              [function = *static_cast<const F*>(given), reach, centre = static_cast<const T*>(first)](
                  int each, bool checks) { return function(neighbours<T>(centre + each, reach, checks)); });
}

inline namespace SLUICE_COMPILER {

template <class F, class X>
auto make_stencil(const dims& sizes, const F& function, const X& values, sluice::edge rule) {
  using T = typename X::value_type;
  using Out = std::remove_cvref_t<std::invoke_result_t<const F&, neighbours<T>>>;
  return signal<Out>(
      add_stencil(fuse_input(values), sizes, rule,
                  {erased_object::of(function), digest_of(function), port_with_dims<Out>({}), stencil_row<T, F, Out>},
                  SLUICE_DETAIL_KERNELS(1, stencil_kernels<input_evaluator<X>, F, Out>)));
}

}  // namespace SLUICE_COMPILER
}  // namespace detail

inline namespace SLUICE_COMPILER {

/// Applies `function(neighbours<T>)` to each value. `sizes` are those of the stencil along the last one, two or three
/// axes of the item.
template <class F, detail::signal_like X>
auto stencil(const dims& sizes, F function, const X& values, edge rule = edge::nearest) {
  constexpr bool fits = detail::gives_value<F, neighbours<typename X::value_type>>;
  static_assert(
      fits,
      "sluice: a stencil's function takes a sluice::neighbours<T> of the signal's type, as const, and gives a value");
  if constexpr (fits) {
    return detail::make_stencil(sizes, function, values, rule);
  } else {
    return detail::stand_in<detail::meant_result_t<F, X>>();
  }
}

}  // namespace SLUICE_COMPILER
}  // namespace sluice
