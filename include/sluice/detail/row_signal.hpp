#pragma once

// Carries the types of a chain of stages around a transform from one call to the next, so that nvcc can compile the
// chain as one kernel.

#include "sluice/detail/fused_input.hpp"
#include "sluice/detail/row_links.hpp"

#ifdef __CUDACC__
#include "sluice/kernels/rows.cuh"
#endif

namespace sluice::detail {

/// A signal whose stage may have a link of the type `Rows`. Any other signal can be assigned to it, and then fuses
/// with nothing.
template <class T, class Rows>
class row_signal : public signal<T> {
 public:
  using rows = Rows;

  using signal<T>::signal;
  row_signal(const signal<T>& other) : signal<T>(other) {}
};

/// The link of an evaluator's first leaf that has one.
template <class Evaluator>
struct linked_rows {
  using type = no_rows;
};
template <class Leaf, class Rows>
struct linked_rows<linked_leaf<Leaf, Rows>> {
  using type = Rows;
};
template <class F, class Indices, class First, class... Rest>
struct linked_rows<applied<F, Indices, First, Rest...>>
    : std::conditional_t<std::is_same_v<typename linked_rows<First>::type, no_rows>,
                         linked_rows<applied<F, Indices, Rest...>>, linked_rows<First>> {};

template <class Rows, class Leaf>
void mark_linked(const Leaf&, std::vector<bool>& operands) {
  operands.insert(operands.end(), Leaf::facts.operands, std::is_same_v<typename linked_rows<Leaf>::type, Rows>);
}
template <class Rows, class F, std::size_t... Index, class... Children>
void mark_linked(const applied<F, std::index_sequence<Index...>, Children...>& tree, std::vector<bool>& operands) {
  (mark_linked<Rows>(nth<Index>(tree.children), operands), ...);
}

template <class Rows>
row_type row_type_of() {
  static char tag = 0;
  return {&tag, sizeof(Rows)};
}

/// The link of a stage that reads an expression.
template <class Evaluator>
using rows_of_map = mapped_rows<typename linked_rows<Evaluator>::type, Evaluator>;

template <class Evaluator>
inline constexpr bool follows_transform = linked_rows<Evaluator>::type::layout != row_layout::none;

template <class Evaluator>
link_pointer link_for(const fused_input<Evaluator>& input) {
  using earlier = typename linked_rows<Evaluator>::type;
  std::vector<bool> linked;
  if constexpr (!std::is_same_v<earlier, no_rows>) mark_linked<earlier>(input.tree, linked);
  return link_map(input, find_earlier_rows(input, linked, row_type_of<earlier>()),
                  row_type_of<rows_of_map<Evaluator>>());
}

inline constexpr unsigned kernels_for_rows = 1U << usual_rows | 1U << longest_rows;

}  // namespace sluice::detail
