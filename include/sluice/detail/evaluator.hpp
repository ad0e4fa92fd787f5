#pragma once

// An expression's evaluator is a tree of plain structs that a kernel takes by value. Each node has:
//
//   lay_out(operands, result, map)  on the host, once: learns how its operands are broadcast to the result
//   bind(buffers)                   takes its operands' buffers
//   fetch<Count>(chunk, first)      loads what `Count` consecutive values need into registers
//   stretch(chunk, first, count, room)  the same on the CPU for many values: pointers to them, or to copies in `room`
//   value(fetched, k)               the kth of those values
//
// So a GPU has all its loads in flight before it computes, and a CPU loops over plain arrays, whatever is broadcast.

#include "sluice/detail/broadcast.hpp"
#include "sluice/detail/is_view.hpp"
#include "sluice/detail/pack.hpp"
#include "sluice/device/memory.hpp"

namespace sluice::detail {

/// The chunk whose values are evaluated.
struct chunk_form {
  extent_ref items;
  divider64 width;
};

/// What is true of an evaluator's leaves together.
struct leaf_facts {
  unsigned operands = 0;
  std::size_t value_bytes = 0;  ///< Of all that differ from value to value.
  std::size_t widest = 1;       ///< The largest value that is loaded for each result.
  bool reads_position = false;
  bool reads_column = false;
  bool lasts_one_chunk = false;  ///< A parameter or a view: a later chunk could not compute the same values again.

  constexpr leaf_facts operator|(const leaf_facts& other) const {
    return {operands + other.operands,
            value_bytes + other.value_bytes,
            widest > other.widest ? widest : other.widest,
            reads_position || other.reads_position,
            reads_column || other.reads_column,
            lasts_one_chunk || other.lasts_one_chunk};
  }
};

struct nothing {};

/// A signal, or a table with dimensions.
template <class T>
struct values_leaf {
  using value_type = T;
  template <unsigned Count>
  using room = pack<T, Count>;
  static constexpr leaf_facts facts{
      .operands = 1, .value_bytes = sizeof(T), .widest = sizeof(T), .lasts_one_chunk = is_view<T>};

  const T* data = nullptr;
  broadcast layout;

  void lay_out(const operand*& next, const dims& result, const item_form&) { layout = broadcast_of(*next++, result); }
  SLUICE_FN void bind(void* const*& next) { data = static_cast<const T*>(*next++); }

  template <unsigned Count>
  [[nodiscard]] SLUICE_FN pack<T, Count> fetch(const chunk_form& chunk, std::ptrdiff_t first) const {
    pack<T, Count> fetched;
    const broadcast::run run =
        layout.repeats ? layout.run_at(locate(chunk.width, first)) : broadcast::run{first, Count};
    if constexpr (Count == 1) {
      fetched.load(data + run.first);
    } else if (run.count >= Count) {
      fetched.load(data + run.first, layout.step);
    } else {
      SLUICE_DETAIL_KEEP_LOOP
      for (unsigned each = 0; each < Count; ++each) {
        fetched.set(each, data[layout.run_at(locate(chunk.width, first + each)).first]);
      }
    }
    return fetched;
  }

  template <class Room>
  const T* stretch(const chunk_form& chunk, std::ptrdiff_t first, std::size_t count, Room& copies) const {
    if (!layout.repeats) return data + first;
    const broadcast::run run = layout.run_at(locate(chunk.width, first));
    if (layout.step == 1 && run.count >= count) return data + run.first;
    copy_broadcast(layout, chunk.width, data, sizeof(T), first, count, copies.values);
    return copies.values;
  }

  template <class Fetched>
  [[nodiscard]] SLUICE_FN T value(const Fetched& fetched, std::size_t index) const {
    return fetched[index];
  }
};

/// What leaves share that are the same for every value.
struct uniform_leaf {
  template <unsigned>
  using room = nothing;

  template <unsigned>
  [[nodiscard]] SLUICE_FN nothing fetch(const chunk_form&, std::ptrdiff_t) const {
    return {};
  }
  static nothing stretch(const chunk_form&, std::ptrdiff_t, std::size_t, nothing) { return {}; }
};

/// A table without dimensions, or a parameter that is an array.
template <class T, bool Changes>
struct span_leaf : uniform_leaf {
  using value_type = device_span<const T>;
  static constexpr leaf_facts facts{.operands = 1, .lasts_one_chunk = Changes};

  const T* data = nullptr;
  std::size_t size = 0;

  void lay_out(const operand*& next, const dims&, const item_form&) { size = next++->table->bytes.size() / sizeof(T); }
  SLUICE_FN void bind(void* const*& next) { data = static_cast<const T*>(*next++); }
  [[nodiscard]] SLUICE_FN value_type value(nothing, std::size_t) const { return {data, size}; }
};

template <class T>
struct parameter_leaf {
  using value_type = T;
  template <unsigned>
  using room = nothing;
  static constexpr leaf_facts facts{.operands = 1, .lasts_one_chunk = true};

  const T* data = nullptr;

  static void lay_out(const operand*& next, const dims&, const item_form&) { ++next; }
  SLUICE_FN void bind(void* const*& next) { data = static_cast<const T*>(*next++); }
  template <unsigned>
  [[nodiscard]] SLUICE_FN T fetch(const chunk_form&, std::ptrdiff_t) const {
    return *data;
  }
  [[nodiscard]] T stretch(const chunk_form&, std::ptrdiff_t, std::size_t, nothing) const { return *data; }
  [[nodiscard]] SLUICE_FN T value(const T& fetched, std::size_t) const { return fetched; }
};

template <class T>
struct literal_leaf : uniform_leaf {
  using value_type = T;
  static constexpr leaf_facts facts{};

  T number;

  static void lay_out(const operand*&, const dims&, const item_form&) {}
  SLUICE_FN static void bind(void* const*&) {}
  [[nodiscard]] SLUICE_FN T value(nothing, std::size_t) const { return number; }
};

enum class coordinate : std::uint8_t { position, channel, bin };

/// A channel or a bin is one of the map that reads it, even if that map's values are broadcast later.
template <coordinate Which>
struct coordinate_leaf {
  static constexpr bool is_position = Which == coordinate::position;
  using value_type = std::conditional_t<is_position, std::uint64_t, std::size_t>;
  template <unsigned Count>
  using room = pack<value_type, Count>;
  static constexpr leaf_facts facts{
      .value_bytes = sizeof(value_type), .reads_position = is_position, .reads_column = !is_position};

  broadcast layout;
  divider32 length;

  void lay_out(const operand*&, const dims& result, const item_form& map) {
    if (is_position) return;
    layout = broadcast_between(map.dims, result);
    length = divider32(map.shape.length);
  }
  SLUICE_FN static void bind(void* const*&) {}

  [[nodiscard]] SLUICE_FN value_type at(const chunk_form& chunk, std::ptrdiff_t index) const {
    const item_and_column place = locate(chunk.width, index);
    if constexpr (is_position) {
      return chunk.items.get().position + static_cast<std::uint64_t>(place.item);
    } else {
      const auto column = static_cast<std::uint32_t>(layout.run_at(place).first);
      return Which == coordinate::channel ? length.quotient(column) : length.remainder(column);
    }
  }
  template <unsigned Count>
  [[nodiscard]] SLUICE_FN room<Count> fetch(const chunk_form& chunk, std::ptrdiff_t first) const {
    room<Count> fetched;
    SLUICE_DETAIL_UNROLL
    for (unsigned each = 0; each < Count; ++each) fetched[each] = at(chunk, first + each);
    return fetched;
  }
  template <class Room>
  const value_type* stretch(const chunk_form& chunk, std::ptrdiff_t first, std::size_t count, Room& filled) const {
    for (std::size_t each = 0; each < count; ++each)
      filled[each] = at(chunk, first + static_cast<std::ptrdiff_t>(each));
    return filled.values;
  }
  template <class Fetched>
  [[nodiscard]] SLUICE_FN value_type value(const Fetched& fetched, std::size_t index) const {
    return fetched[index];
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

template <class... T>
using members_of = members<std::index_sequence_for<T...>, T...>;

template <std::size_t Index, class T>
SLUICE_FN T& nth(member<Index, T>& of) {
  return of.held;
}
template <std::size_t Index, class T>
SLUICE_FN const T& nth(const member<Index, T>& of) {
  return of.held;
}

/// A function of other evaluators.
template <class F, class Indices, class... Children>
struct applied;

template <class F, std::size_t... Index, class... Children>
struct applied<F, std::index_sequence<Index...>, Children...> {
  using value_type = std::remove_cvref_t<std::invoke_result_t<const F&, typename Children::value_type...>>;
  template <unsigned Count>
  using room = members_of<typename Children::template room<Count>...>;
  static constexpr leaf_facts facts = (Children::facts | ... | leaf_facts{});

  members_of<Children...> children;
  F function;

  void lay_out(const operand*& next, const dims& result, const item_form& outer_map) {
    const item_form map = facts.reads_column ? broadcast_form({}, {next, facts.operands}, outer_map) : outer_map;
    (nth<Index>(children).lay_out(next, result, map), ...);
  }
  SLUICE_FN void bind(void* const*& next) { (nth<Index>(children).bind(next), ...); }

  template <unsigned Count>
  [[nodiscard]] SLUICE_FN auto fetch(const chunk_form& chunk, std::ptrdiff_t first) const {
    return members_of<decltype(nth<Index>(children).template fetch<Count>(chunk, first))...>{
        {nth<Index>(children).template fetch<Count>(chunk, first)}...};
  }
  template <class Room>
  auto stretch(const chunk_form& chunk, std::ptrdiff_t first, std::size_t count, Room& rooms) const {
    return members_of<decltype(nth<Index>(children).stretch(chunk, first, count, nth<Index>(rooms)))...>{
        {nth<Index>(children).stretch(chunk, first, count, nth<Index>(rooms))}...};
  }
  template <class Fetched>
  [[nodiscard]] SLUICE_FN value_type value(const Fetched& fetched, std::size_t index) const {
    return function(nth<Index>(children).value(nth<Index>(fetched), index)...);
  }
};

}  // namespace sluice::detail
