#pragma once

// The operands after the first of a `gather` or an `emit`. They are stored, and the function reads them where it likes.

#include "sluice/flow/expression.hpp"
#include "sluice/flow/views.hpp"

namespace sluice::detail {

axes axes_of(const operand& given, std::size_t value_bytes);

template <class X>
struct operand_view {
  using T = typename X::value_type;
  static constexpr bool is_signal = signal_like<X>;

  axes its_axes;
  const T* data = nullptr;

  [[nodiscard]] SLUICE_FN auto view([[maybe_unused]] std::int64_t item, [[maybe_unused]] item_range range,
                                    [[maybe_unused]] bool checks) const {
    if constexpr (is_signal) {
      return signal_view<T>({data + item * its_axes.values[0], its_axes.values[0]}, its_axes, range, checks);
    } else if constexpr (std::is_same_v<evaluator_for<X>, parameter_leaf<T>>) {
      return *data;
    } else {
      return table_view<T>(data, its_axes, checks);
    }
  }
};

template <class X>
using operand_view_for = operand_view<std::conditional_t<signal_like<X>, signal_for<X>, X>>;

template <class X>
using view_for = decltype(operand_view_for<X>().view(0, {}, false));

template <class Indices, class... Views>
struct indexed_views;

template <std::size_t... Index, class... Views>
struct indexed_views<std::index_sequence<Index...>, Views...> : members<std::index_sequence<Index...>, Views...> {
  indexed_views([[maybe_unused]] const std::vector<operand>& given)
      : members<std::index_sequence<Index...>, Views...>{{{axes_of(given[Index], sizeof(typename Views::T))}}...} {}

  void bind([[maybe_unused]] void* const* buffers) {
    ((nth<Index>(*this).data = static_cast<const typename Views::T*>(buffers[Index])), ...);
  }
};

template <class... Views>
using operand_views = indexed_views<std::index_sequence_for<Views...>, Views...>;

}  // namespace sluice::detail
