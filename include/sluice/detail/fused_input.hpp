#pragma once

// The host's side of a C++ expression: where its operands lie, and how the CPU computes it.

#include "sluice/detail/cpu_loops.hpp"
#include "sluice/detail/stage_input.hpp"
#include "sluice/flow/signal.hpp"
#include "sluice/kernels/reader.hpp"

namespace sluice::detail {

// `lay_out` tells each leaf how it is broadcast to the result. `map` is the form of the map that reads the leaf.

template <class Leaf>
void lay_out(Leaf& leaf, const operand*& next, [[maybe_unused]] const dims& result, const item_form&) {
  if constexpr (requires { leaf.layout; }) leaf.layout = broadcast_of(*next, result);
  if constexpr (requires { leaf.size; }) leaf.size = next->table->bytes.size() / sizeof(*leaf.data);
  next += Leaf::facts.operands;
}

inline void lay_out(column_leaf& leaf, const operand*&, const dims& result, const item_form& map) {
  leaf.layout = broadcast_of(strided_view(map.dims), 0, result);
  leaf.length = divider32(map.shape.length);
}

template <class F, std::size_t... Index, class... Children>
void lay_out(applied<F, std::index_sequence<Index...>, Children...>& tree, const operand*& next, const dims& result,
             const item_form& outer_map) {
  const item_form map =
      tree.facts.reads_column ? broadcast_form({}, {next, tree.facts.operands}, outer_map) : outer_map;
  (lay_out(nth<Index>(tree.children), next, result, map), ...);
}

/// The CPU's `fetch`, for many values: it gives pointers to them, or to copies in `room`. So the CPU loops over plain
/// arrays, whatever is broadcast.
template <class Leaf, class Room>
auto stretch(const Leaf& leaf, const chunk_form& chunk, std::ptrdiff_t first, [[maybe_unused]] std::size_t count,
             [[maybe_unused]] Room& room) {
  using T = typename Leaf::value_type;
  if constexpr (std::is_same_v<Leaf, position_leaf>) {
    write_positions(chunk, first, count, room.values);
    return +room.values;
  } else if constexpr (std::is_same_v<Leaf, column_leaf>) {
    write_columns(leaf, chunk, first, count, room.values);
    return +room.values;
  } else if constexpr (std::is_same_v<Leaf, plain_leaf<T>>) {
    return leaf.data + first;
  } else if constexpr (requires { leaf.layout; }) {
    return static_cast<const T*>(
        broadcast_values(leaf.layout, chunk.width, leaf.data, sizeof(T), first, count, room.values));
  } else {
    return leaf.template fetch<1>(chunk, first);
  }
}

template <class F, std::size_t... Index, class... Children, class Room>
auto stretch(const applied<F, std::index_sequence<Index...>, Children...>& tree, const chunk_form& chunk,
             std::ptrdiff_t first, std::size_t count, Room& rooms) {
  return members<std::index_sequence<Index...>,
                 decltype(stretch(nth<Index>(tree.children), chunk, first, count, nth<Index>(rooms)))...>{
      {stretch(nth<Index>(tree.children), chunk, first, count, nth<Index>(rooms))}...};
}

/// Computes `count` values from `first` on, in vector code.
template <class Evaluator>
void compute_values(const reader<Evaluator>& from, std::ptrdiff_t first, std::size_t count,
                    typename Evaluator::value_type* to) {
  vectorised([&from, first, count, to] {
    constexpr std::size_t fitting = 16384 / sizeof(typename reader<Evaluator>::fetched_one) / 64 * 64;
    constexpr std::size_t block = fitting == 0 ? 1 : least_of<std::size_t>(fitting, 2048);
    const Evaluator tree = from.tree;  // A copy, so that the compiler knows that no store changes it.
    typename Evaluator::template fetched<block> room;
    for (std::size_t done = 0; done < count; done += block) {
      const std::size_t now = least_of(count - done, block);
      const auto loaded = stretch(from.tree, from.chunk, first + static_cast<std::ptrdiff_t>(done), now, room);
      auto* const out = to + done;
      for (std::size_t each = 0; each < now; ++each) out[each] = tree.value(loaded, each);
    }
  });
}

template <class Evaluator>
reader<Evaluator> bound_reader(const Evaluator& unbound, void* const* operands, const chunk_form& chunk) {
  reader<Evaluator> bound{chunk, unbound};
  bound.tree.bind(operands);
  return bound;
}

template <class Evaluator>
class expression_code final : public input_code {
 public:
  explicit expression_code(const Evaluator& tree) : tree_(tree) {}

  const void* read(void* const* operands, const chunk_form& chunk, std::ptrdiff_t first, std::size_t count,
                   void* room) const override {
    compute_values(bound_reader(tree_, operands, chunk), first, count,
                   static_cast<typename Evaluator::value_type*>(room));
    return room;
  }
  void append_reader(void* const* operands, const chunk_form& chunk, kernel_parameter& to) const override {
    to.append(bound_reader(tree_, operands, chunk));
  }

 private:
  Evaluator tree_;
};

/// A stage's input with its evaluator.
template <class Evaluator>
struct fused_input : stage_input {
  using evaluator = Evaluator;

  Evaluator tree;

  explicit fused_input(const wire& stored) : stage_input(stored) {}
  fused_input(const std::string& its_name, const Evaluator& unplaced, const operand_list& its_operands)
      : stage_input(its_name, its_operands, port_with_dims<typename Evaluator::value_type>({}), Evaluator::facts),
        tree(unplaced) {
    const operand* next = operands.data();
    lay_out(tree, next, values.dims, {values.shape(), values.dims});
    set_code(new expression_code<Evaluator>(tree));
  }
};

}  // namespace sluice::detail
