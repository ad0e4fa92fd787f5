#pragma once

// How a stage reads a signal, or an expression that it computes on the way.

#include "sluice/detail/evaluator.hpp"
#include "sluice/flow/generate.hpp"

namespace sluice::detail {

/// The values of one chunk. An index counts values from the chunk's first, and is negative in its history.
/// Kernels take it by value.
template <class Evaluator>
struct reader {
  using value_type = typename Evaluator::value_type;
  /// Whether the values lie in memory as they are, at `data()`.
  static constexpr bool stored = std::is_same_v<Evaluator, values_leaf<value_type>>;

  Evaluator tree;
  chunk_form chunk;
  bool ends_stream = false;

  [[nodiscard]] SLUICE_FN const value_type* data() const { return tree.data; }
  [[nodiscard]] SLUICE_FN std::uint32_t width() const { return chunk.width.divisor(); }
  [[nodiscard]] SLUICE_FN std::ptrdiff_t size() const {
    return static_cast<std::ptrdiff_t>(chunk.items.get().count * width());
  }
  [[nodiscard]] SLUICE_FN item_and_column locate(std::ptrdiff_t index) const {
    return detail::locate(chunk.width, index);
  }

  SLUICE_FN value_type operator[](std::ptrdiff_t index) const { return load<1>(index)[0]; }

  /// `Count` consecutive values, all of which must exist. Each operand is loaded in words where it is aligned.
  template <unsigned Count>
  [[nodiscard]] SLUICE_FN pack<value_type, Count> load(std::ptrdiff_t first) const {
    pack<value_type, Count> values;
    if constexpr (stored) {
      values.load(data() + first);
    } else {
      const auto fetched = tree.template fetch<Count>(chunk, first);
      SLUICE_DETAIL_UNROLL
      for (unsigned each = 0; each < Count; ++each) values[each] = tree.value(fetched, each);
    }
    return values;
  }

  /// Outside the stream a stage must see zeros, and not what an expression makes of zeros. These are the first index
  /// that needs no such care, and the one after the last.
  [[nodiscard]] SLUICE_FN std::ptrdiff_t stream_begin() const {
    const std::uint64_t position = chunk.items.get().position;
    return stored || position >> 31U != 0 ? PTRDIFF_MIN : -static_cast<std::ptrdiff_t>(position * width());
  }
  [[nodiscard]] SLUICE_FN std::ptrdiff_t stream_end() const { return !stored && ends_stream ? size() : PTRDIFF_MAX; }
  [[nodiscard]] SLUICE_FN value_type or_zero(std::ptrdiff_t index) const {
    return index >= stream_begin() && index < stream_end() ? (*this)[index] : zero_value<value_type>();
  }

  /// On the CPU, calls a copy of `take(k, value)` for each of `count` values from `first` on, in vector code.
  template <class Take>
  void for_each(std::ptrdiff_t first, std::size_t count, const Take& take) const {
    constexpr std::size_t fitting = 16384 / (Evaluator::facts.value_bytes + 1) / 64 * 64;
    constexpr std::size_t block = fitting == 0 ? 1 : fitting < 2048 ? fitting : 2048;
    vectorised([&] {
      // Copies, so that the compiler knows that no store changes them.
      const Evaluator own_tree = tree;
      Take own_take = take;
      typename Evaluator::template room<block> room;
      for (std::size_t done = 0; done < count; done += block) {
        const std::size_t now = count - done < block ? count - done : block;
        const auto fetched = tree.stretch(chunk, first + static_cast<std::ptrdiff_t>(done), now, room);
        for (std::size_t each = 0; each < now; ++each) own_take(done + each, own_tree.value(fetched, each));
      }
    });
  }

  /// On the CPU.
  void copy(std::ptrdiff_t first, std::size_t count, value_type* to) const {
    for_each(first, count, [to](std::size_t index, const value_type& value) { to[index] = value; });
  }
  /// The same with zeros outside the stream.
  void copy_or_zero(std::ptrdiff_t first, std::size_t count, value_type* to) const {
    const std::ptrdiff_t last = first + static_cast<std::ptrdiff_t>(count);
    const auto within = [&](std::ptrdiff_t index) { return index < first ? first : index < last ? index : last; };
    const std::ptrdiff_t begin = within(stream_begin());
    const std::ptrdiff_t end = within(stream_end());
    std::memset(static_cast<void*>(to), 0, (begin - first) * sizeof(value_type));
    copy(begin, end - begin, to + (begin - first));
    std::memset(static_cast<void*>(to + (end - first)), 0, (last - end) * sizeof(value_type));
  }
  /// On the CPU: where the values lie. They are computed into `room` unless they are stored.
  const value_type* values(std::ptrdiff_t first, std::size_t count, value_type* room) const {
    if constexpr (stored) {
      return data() + first;
    } else {
      copy(first, count, room);
      return room;
    }
  }
};

// The members of the next two are in the library, since every definition would otherwise compile them again.

/// Operands that a move leaves in place, so that no expression is ever empty.
struct operand_list : std::vector<operand> {
  /// For a leaf that is no operand, such as a number.
  operand_list(const digest& leaf);
  operand_list();
  operand_list(const wire& signal);
  operand_list(const std::shared_ptr<const constant>& table);
  operand_list(const operand_list& other);
  operand_list& operator=(const operand_list& other);
  ~operand_list();

  void append(const operand_list& more);
  /// Says that a function takes the results of so many lists that were appended.
  void apply(const digest& function, unsigned arguments);

  std::vector<definition_step> definition;
};

/// All of a stage's input but its code.
struct input_description {
  std::string name;
  sluice::shape shape;
  sluice::dims dims;
  operand_list operands;

  /// Throws `usage_error` if the operands cannot be broadcast together.
  input_description(const std::string& its_name, const operand_list& its_operands);
  input_description(const input_description& other);
  ~input_description();

  /// A port with the same dimensions.
  template <class T>
  [[nodiscard]] port port_of_type() const {
    return port_for<T>(shape, dims);
  }

 protected:
  void add_operands(stage& made, std::vector<operand>& all) const;
  /// Notes in a stage that it computes this, and what its launches then depend on.
  void declare_fused(stage& made, bool reads_position) const;
};

/// A stage's input while the stage is being defined.
template <class Evaluator>
struct fused_input : input_description {
  using value_type = typename Evaluator::value_type;

  /// What the stage's entries keep.
  struct binder {
    reader<Evaluator> unbound;
    std::size_t first_operand = 0;

    reader<Evaluator> operator()(const call& arguments) const {
      reader<Evaluator> bound = unbound;
      void* const* next = arguments.buffers.data() + first_operand;
      bound.tree.bind(next);
      bound.chunk.items = arguments.in;
      bound.ends_stream = arguments.ends_stream;
      return bound;
    }
  };

  reader<Evaluator> unbound;

  fused_input(const std::string& its_name, const Evaluator& tree, const operand_list& its_operands)
      : input_description(its_name, its_operands), unbound{tree} {
    const operand* next = operands.data();
    unbound.tree.lay_out(next, dims, {shape, dims});
    unbound.chunk.width = divider64(shape.width());
  }

  /// Appends its operands to a stage's, and declares what reading it needs. Call it once the stage has its history,
  /// look-ahead, leftover and launch facts. The result makes the reader for a call.
  binder add_to(stage& made, std::vector<operand>& all) const {
    const binder bind{unbound, all.size()};
    add_operands(made, all);
    if (!reader<Evaluator>::stored) declare_fused(made, Evaluator::facts.reads_position);
    return bind;
  }
};

}  // namespace sluice::detail
