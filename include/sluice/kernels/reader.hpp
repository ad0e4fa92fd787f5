#pragma once

// How a kernel reads a signal, or an expression that it computes on the way.

#include "sluice/kernels/evaluator.hpp"

namespace sluice::detail {

inline constexpr std::ptrdiff_t farthest_index = std::numeric_limits<std::ptrdiff_t>::max();

/// The values of one chunk. An index counts values from the chunk's first, and is negative in its history.
/// Kernels take it by value.
template <class Evaluator>
struct reader {
  using value_type = typename Evaluator::value_type;
  using fetched_one = typename Evaluator::template fetched<1>;
  /// Whether the values lie in memory as they are, at `data()`.
  static constexpr bool stored = std::is_same_v<Evaluator, plain_leaf<value_type>>;

  chunk_form chunk;
  Evaluator tree;

  [[nodiscard]] SLUICE_FN const value_type* data() const { return tree.data; }
  [[nodiscard]] SLUICE_FN std::uint32_t width() const { return chunk.width.divisor(); }
  [[nodiscard]] SLUICE_FN std::ptrdiff_t size() const {
    return static_cast<std::ptrdiff_t>(chunk.items.get().count * width());
  }

  SLUICE_FN value_type operator[](std::ptrdiff_t index) const { return tree.value(fetch_one(index), 0); }

  /// `(*this)[index + offset]` in two steps. A thread fetches a batch before it computes the first value, or each load
  /// would wait for the one before. Loads that differ in `offset` alone share their 64-bit arithmetic.
  [[nodiscard]] SLUICE_FN fetched_one fetch_one(std::ptrdiff_t index, std::uint32_t offset = 0) const {
    if constexpr (stored) {
      fetched_one loaded;
      loaded[0] = (data() + index)[offset];
      return loaded;
    } else {
      return tree.template fetch<1>(chunk, index + offset);
    }
  }
  [[nodiscard]] SLUICE_FN value_type value_of(const fetched_one& loaded) const { return tree.value(loaded, 0); }

  /// `Count` consecutive values, all of which must exist. Each operand is loaded in words where it is aligned.
  template <unsigned Count>
  [[nodiscard]] SLUICE_FN pack<value_type, Count> load(std::ptrdiff_t first) const {
    const auto loaded = tree.template fetch<Count>(chunk, first);
    if constexpr (stored) {
      return loaded;
    } else {
      pack<value_type, Count> values;
      SLUICE_DETAIL_UNROLL
      for (unsigned each = 0; each < Count; ++each) values[each] = tree.value(loaded, each);
      return values;
    }
  }

  /// Outside the stream a stage must see zeros, and not what an expression makes of zeros. These are the first index
  /// that needs no such care, and the one after the last.
  [[nodiscard]] SLUICE_FN std::ptrdiff_t stream_begin() const {
    const std::uint64_t position = chunk.items.get().position;
    return stored || position >> 31U != 0 ? -farthest_index : -static_cast<std::ptrdiff_t>(position * width());
  }
  [[nodiscard]] SLUICE_FN std::ptrdiff_t stream_end() const {
    return !stored && chunk.ends_stream ? size() : farthest_index;
  }
  [[nodiscard]] SLUICE_FN value_type or_zero(std::ptrdiff_t index) const {
    return index >= stream_begin() && index < stream_end() ? (*this)[index] : zero_value<value_type>();
  }
};

/// How many consecutive values a thread takes when it stores them as they are.
SLUICE_FN constexpr unsigned values_per_thread(std::size_t widest_operand_bytes, std::size_t value_bytes) {
  return least_of(values_per_word(widest_operand_bytes), values_per_word(value_bytes));
}
template <class Evaluator>
inline constexpr unsigned map_values =
    values_per_thread(Evaluator::facts.widest, sizeof(typename Evaluator::value_type));

}  // namespace sluice::detail
