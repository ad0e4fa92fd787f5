#pragma once

// An expression's evaluator is a tree of plain structs that a kernel takes by value. Each node has:
//
//   bind(buffers)               takes its operands' buffers
//   fetch<Count>(chunk, first)  loads what `Count` consecutive values need into registers, as a `fetched<Count>`
//   value(fetched, k)           the kth of those values
//
// So a GPU has all its loads in flight before it computes, whatever is broadcast.

#include "sluice/kernels/broadcast.hpp"
#include "sluice/kernels/device_span.hpp"
#include "sluice/kernels/pack.hpp"

namespace sluice {

class text_view;

namespace detail {

/// Whether a value points into its chunk.
template <class T>
concept is_view = std::is_same_v<T, text_view>;

/// The chunk whose values are evaluated.
struct chunk_form {
  extent_ref items;
  divider64 width;
  bool ends_stream = false;
};

/// What is true of an evaluator's leaves together.
struct leaf_facts {
  unsigned operands = 0;
  std::size_t widest = 1;  ///< The largest value that is loaded for each result.
  bool varies_by_item = false;
  bool varies_by_column = false;  ///< Some leaf does that, and is the same in every item.
  bool reads_position = false;
  bool reads_column = false;
  bool lasts_one_chunk = false;  ///< A parameter or a view: a later chunk could not compute the same values again.

  constexpr leaf_facts operator|(const leaf_facts& other) const {
    return {operands + other.operands,
            widest > other.widest ? widest : other.widest,
            varies_by_item || other.varies_by_item,
            varies_by_column || other.varies_by_column,
            reads_position || other.reads_position,
            reads_column || other.reads_column,
            lasts_one_chunk || other.lasts_one_chunk};
  }
};

struct nothing {};

/// What the leaves share that read an operand's values.
template <class T>
struct operand_leaf {
  using value_type = T;
  using stored_type = T;
  template <unsigned Count>
  using fetched = pack<T, Count>;

  const T* data = nullptr;

  SLUICE_FN void bind(void* const*& next) { data = static_cast<const T*>(*next++); }
  template <class Fetched>
  [[nodiscard]] SLUICE_FN T value(const Fetched& loaded, std::size_t index) const {
    return loaded[index];
  }
};

/// A signal whose values lie as the result's do.
template <class T>
struct plain_leaf : operand_leaf<T> {
  static constexpr leaf_facts facts{
      .operands = 1, .widest = sizeof(T), .varies_by_item = true, .lasts_one_chunk = is_view<T>};

  template <unsigned Count>
  [[nodiscard]] SLUICE_FN pack<T, Count> fetch(const chunk_form&, std::ptrdiff_t first) const {
    pack<T, Count> loaded;
    loaded.load(this->data + first);
    return loaded;
  }
};

/// Any signal, or a table with dimensions.
template <class T, bool IsSignal>
struct values_leaf : operand_leaf<T> {
  static constexpr leaf_facts facts{.operands = 1,
                                    .widest = sizeof(T),
                                    .varies_by_item = IsSignal,
                                    .varies_by_column = !IsSignal,
                                    .lasts_one_chunk = is_view<T>};

  broadcast layout;

  template <unsigned Count>
  [[nodiscard]] SLUICE_FN pack<T, Count> fetch(const chunk_form& chunk, std::ptrdiff_t first) const {
    pack<T, Count> loaded;
    const broadcast::run run =
        IsSignal && layout.is_plain ? broadcast::run{first, Count} : layout.run_at(locate(chunk.width, first));
    if (Count == 1 || run.count >= Count) {
      loaded.load(this->data + run.first, Count == 1 ? 1 : layout.steps[0]);
    } else {
      SLUICE_DETAIL_KEEP_LOOP
      for (unsigned each = 0; each < Count; ++each) {
        loaded.set(each, this->data[layout.run_at(locate(chunk.width, first + each)).first]);
      }
    }
    return loaded;
  }
};

/// One value for all.
template <class T>
struct parameter_leaf : operand_leaf<T> {
  template <unsigned>
  using fetched = uninitialized<T>;
  static constexpr leaf_facts facts{.operands = 1, .lasts_one_chunk = true};

  template <unsigned>
  [[nodiscard]] SLUICE_FN uninitialized<T> fetch(const chunk_form&, std::ptrdiff_t) const {
    return *this->data;
  }
  [[nodiscard]] SLUICE_FN T value(const uninitialized<T>& loaded, std::size_t) const { return loaded.value; }
};

/// What the leaves share that load nothing.
struct uniform_leaf {
  template <unsigned>
  using fetched = nothing;

  template <unsigned>
  [[nodiscard]] SLUICE_FN nothing fetch(const chunk_form&, std::ptrdiff_t) const {
    return {};
  }
};

/// A table without dimensions, or a parameter that is an array.
template <class T, bool Changes>
struct span_leaf : uniform_leaf {
  using value_type = device_span<const T>;
  static constexpr leaf_facts facts{.operands = 1, .lasts_one_chunk = Changes};

  const T* data = nullptr;
  std::size_t size = 0;

  SLUICE_FN void bind(void* const*& next) { data = static_cast<const T*>(*next++); }
  [[nodiscard]] SLUICE_FN value_type value(nothing, std::size_t) const { return {data, size}; }
};

template <class T>
struct literal_leaf : uniform_leaf {
  using value_type = T;
  static constexpr leaf_facts facts{};

  T number;

  SLUICE_FN static void bind(void* const*&) {}
  [[nodiscard]] SLUICE_FN T value(nothing, std::size_t) const { return number; }
};

/// What the leaves share that say where a value lies. `Leaf` has `at(chunk, index)`.
template <class Leaf, class Held>
struct coordinate_leaf {  // NOLINT(bugprone-crtp-constructor-accessibility): the leaves are aggregates.
  using value_type = std::uint64_t;
  template <unsigned Count>
  using fetched = pack<Held, Count>;

  SLUICE_FN static void bind(void* const*&) {}
  template <unsigned Count>
  [[nodiscard]] SLUICE_FN pack<Held, Count> fetch(const chunk_form& chunk, std::ptrdiff_t first) const {
    pack<Held, Count> found;
    SLUICE_DETAIL_UNROLL
    for (unsigned each = 0; each < Count; ++each) found[each] = static_cast<const Leaf*>(this)->at(chunk, first + each);
    return found;
  }
  template <class Fetched>
  [[nodiscard]] SLUICE_FN value_type value(const Fetched& found, std::size_t index) const {
    return found[index];
  }
};

struct position_leaf : coordinate_leaf<position_leaf, std::uint64_t> {
  static constexpr leaf_facts facts{.varies_by_item = true, .reads_position = true};

  [[nodiscard]] SLUICE_FN static std::uint64_t at(const chunk_form& chunk, std::ptrdiff_t index) {
    return chunk.items.get().position + static_cast<std::uint64_t>(locate(chunk.width, index).item);
  }
};

/// A channel or a bin. It is one of the map that reads it, even if that map's values are broadcast later.
struct column_leaf : coordinate_leaf<column_leaf, std::uint32_t> {
  static constexpr leaf_facts facts{.varies_by_column = true, .reads_column = true};

  bool is_channel = false;
  broadcast layout;
  divider32 length;

  [[nodiscard]] SLUICE_FN std::uint32_t at(const chunk_form& chunk, std::ptrdiff_t index) const {
    const auto column = static_cast<std::uint32_t>(layout.run_at(locate(chunk.width, index)).first);
    return is_channel ? length.quotient(column) : length.remainder(column);
  }
};

template <std::size_t Index, class T>
struct member {
  T held;
};

/// A tuple that kernels can use.
template <class Indices, class... T>
struct members;
template <std::size_t... Index, class... T>
struct members<std::index_sequence<Index...>, T...> : member<Index, T>... {};

template <std::size_t Index, class T>
SLUICE_FN T& nth(member<Index, T>& of) {
  return of.held;
}
template <std::size_t Index, class T>
SLUICE_FN const T& nth(const member<Index, T>& of) {
  return of.held;
}

template <class Evaluator>
concept reads_signal = Evaluator::facts.varies_by_item && requires { typename Evaluator::stored_type; };

/// Whether all signals lie as the result does, and their packs at `first` are aligned.
template <unsigned Count, class Evaluator>
SLUICE_FN bool has_aligned_signals([[maybe_unused]] const Evaluator& tree, [[maybe_unused]] std::ptrdiff_t first) {
  if constexpr (requires { tree.children; }) {
    return tree.template children_are_aligned<Count>(first);
  } else if constexpr (reads_signal<Evaluator>) {
    if constexpr (requires { tree.layout; }) {
      if (!tree.layout.is_plain) return false;
    }
    return pack<typename Evaluator::value_type, Count>::is_aligned(tree.data + first);
  } else {
    return true;
  }
}

/// As `fetch`, given what that gave for the same columns of another item, so tables are not loaded again. If the
/// signals are `Aligned`, no branch lies between their loads.
template <unsigned Count, bool Aligned, class Evaluator, class Fetched>
SLUICE_FN Fetched fetch_beside(const Evaluator& tree, const chunk_form& chunk, std::ptrdiff_t first,
                               const Fetched& other) {
  if constexpr (!Evaluator::facts.varies_by_item) {
    return other;
  } else if constexpr (requires { tree.children; }) {
    return tree.template fetch_children_beside<Count, Aligned>(chunk, first, other);
  } else if constexpr (Aligned && reads_signal<Evaluator>) {
    Fetched loaded;
    loaded.load_aligned(tree.data + first);
    return loaded;
  } else {
    return tree.template fetch<Count>(chunk, first);
  }
}

/// A function of other evaluators.
template <class F, class Indices, class... Children>
struct applied;

template <class F, std::size_t... Index, class... Children>
struct applied<F, std::index_sequence<Index...>, Children...> {
  using value_type = std::remove_cvref_t<decltype(declared<const F&>()(declared<typename Children::value_type>()...))>;
  template <unsigned Count>
  using fetched = members<std::index_sequence<Index...>, typename Children::template fetched<Count>...>;
  static constexpr leaf_facts facts = (Children::facts | ... | leaf_facts{});

  members<std::index_sequence<Index...>, Children...> children;
  F function;

  SLUICE_FN void bind([[maybe_unused]] void* const*& next) { (nth<Index>(children).bind(next), ...); }

  template <unsigned Count>
  [[nodiscard]] SLUICE_FN fetched<Count> fetch([[maybe_unused]] const chunk_form& chunk,
                                               [[maybe_unused]] std::ptrdiff_t first) const {
    return {{nth<Index>(children).template fetch<Count>(chunk, first)}...};
  }
  template <unsigned Count>
  [[nodiscard]] SLUICE_FN bool children_are_aligned([[maybe_unused]] std::ptrdiff_t first) const {
    return (has_aligned_signals<Count>(nth<Index>(children), first) && ...);
  }
  template <unsigned Count, bool Aligned>
  [[nodiscard]] SLUICE_FN fetched<Count> fetch_children_beside(const chunk_form& chunk, std::ptrdiff_t first,
                                                               const fetched<Count>& other) const {
    return {{fetch_beside<Count, Aligned>(nth<Index>(children), chunk, first, nth<Index>(other))}...};
  }
  template <class Fetched>
  [[nodiscard]] SLUICE_FN value_type value([[maybe_unused]] const Fetched& loaded,
                                           [[maybe_unused]] std::size_t index) const {
    return function(nth<Index>(children).value(nth<Index>(loaded), index)...);
  }
};

}  // namespace detail
}  // namespace sluice
