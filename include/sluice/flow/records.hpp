#pragma once

// Stages whose number of outputs depends on the data. Maps, windows, reductions, scans and these stages themselves
// can follow them on the device, and only what is left at the end crosses the link. The maps before them fuse into
// their kernels.

#include "sluice/detail/operand_views.hpp"
#include "sluice/flow/expression.hpp"
#include "sluice/flow/runs.hpp"
#include "sluice/kernels/searches.hpp"

#ifdef __CUDACC__
#include "sluice/kernels/search.cuh"
#endif

namespace sluice {
namespace detail {

/// What a stage's emitter and all its copies count.
struct emitted {
  unsigned count = 0;
  bool too_many = false;
};

}  // namespace detail

/// One value of a signal, with where it lies and what is around it.
template <class T>
class sample {
 public:
  SLUICE_FN sample(const T* at, detail::sample_place where) : at_(at), where_(where) {}

  /// The value `back` items earlier in the same channel, as far as the stage's history goes.
  [[nodiscard]] SLUICE_FN const T& value(std::size_t back = 0) const { return *(at_ - back * where_.width); }
  /// The value so many items later, as far as the stage looks ahead.
  [[nodiscard]] SLUICE_FN const T& ahead(std::size_t items) const { return at_[items * where_.width]; }
  [[nodiscard]] SLUICE_FN std::uint64_t position() const { return where_.position; }
  [[nodiscard]] SLUICE_FN std::size_t channel() const { return where_.length.quotient(where_.column); }
  [[nodiscard]] SLUICE_FN std::size_t bin() const { return where_.length.remainder(where_.column); }

 private:
  const T* at_;
  detail::sample_place where_;
};

/// Takes the records of one sample. The one that a stage passes can be taken by reference or by value.
template <class Record>
class emitter {
 public:
  /// For trying a functor by hand. Without `to` it only counts. On the host, one record too many throws `error`.
  SLUICE_FN emitter(Record* to, unsigned most) : to_(to), most_(most) {}
  SLUICE_FN emitter(Record* to, unsigned most, detail::emitted& shared) : to_(to), most_(most), shared_(&shared) {}

  /// One record more than the stage declared fails the run.
  SLUICE_FN void operator()(const Record& record) {
    const unsigned index = count();
    if (index == most_) return refuse();
    if (to_ != nullptr) to_[index] = record;
    if (shared_ != nullptr) shared_->count = index + 1;
    own_count_ = index + 1;
  }
  [[nodiscard]] SLUICE_FN unsigned count() const { return shared_ != nullptr ? shared_->count : own_count_; }

 private:
  SLUICE_FN void refuse() {
    if (shared_ != nullptr) {
      shared_->too_many = true;
      return;
    }
#ifndef __CUDA_ARCH__
    throw error("it emitted more than the " + std::to_string(most_) + " records a sample that it declared");
#endif
  }

  Record* to_;
  unsigned most_;
  unsigned own_count_ = 0;
  detail::emitted* shared_ = nullptr;
};

struct emit_options {
  std::string name = "emit";
  unsigned most = 1;        ///< Records for one sample.
  std::size_t history = 0;  ///< How far back `sample::value` may look.
  std::size_t ahead = 0;    ///< How far `sample::ahead` may look. Zeros follow the stream's end.
  /// With this, a chunk has room for one record for so many items and for `extra_records` more, and the run fails if it
  /// gives more. Otherwise there is room for all that its samples can give.
  std::size_t items_per_record = 0;
  std::size_t extra_records = 256;
};

namespace detail {

/// What `emit` gives its function for an operand after the first.
template <class X>
SLUICE_FN auto emit_operand(const operand_view<X>& given, [[maybe_unused]] std::size_t index,
                            [[maybe_unused]] const sample_place& where) {
  if constexpr (operand_view<X>::is_signal) {
    return sample<typename X::value_type>(given.data + index, where);
  } else {
    return given.view(0, {}, false);
  }
}

template <class Record, class F, class Indices, class... Others>
struct emit_search;

template <class Record, class F, std::size_t... Index, class... Others>
struct emit_search<Record, F, std::index_sequence<Index...>, Others...> {
  static constexpr bool looks_around = true;

  search_arguments given;
  operand_views<Others...> others;
  F function;

  void bind(void* const* buffers) { others.bind(buffers); }
  template <class T>
  SLUICE_FN unsigned emit_to(const T& value, std::size_t index, Record* to) const {
    emitted tally;
    emitter<Record> taker(to, given.most, tally);
    const sample_place where = given.place_of(index);
    function(sample<T>(&value, where), emit_operand(nth<Index>(others), index, where)..., taker);
    if (tally.too_many) given.fault.raise(where.position, too_many_for_a_sample);
    return tally.count;
  }
  template <class T>
  SLUICE_FN unsigned count(const T& value, std::size_t index) const {
    return emit_to(value, index, nullptr);
  }
  template <class T>
  SLUICE_FN unsigned write(const T& value, std::size_t index, std::uint64_t place) const {
    return emit_to(value, index, static_cast<Record*>(given.out) + place);
  }
};

template <class T, class Search>
class typed_search final : public search_code {
 public:
  explicit typed_search(const Search& unbound) : unbound_(unbound) {}

  std::uint64_t search(const search_arguments& given, void* const* operands, const void* block, std::size_t first,
                       std::size_t count, std::uint64_t place, [[maybe_unused]] std::uint64_t room) const override {
    vectorised([&] {
      const Search search = bound(given, operands);
      const T* const values = static_cast<const T*>(block);
      std::uint64_t next = place;
      if constexpr (Search::looks_around) {
        for (std::size_t at = 0; at < count && next <= room; ++at) {
          const bool fits = next + given.most <= room || next + search.count(values[at], first + at) <= room;
          next = fits ? next + search.write(values[at], first + at, next) : room + 1;
        }
      } else {
        const block_flags kept(count, [&](std::size_t at) { return search.count(values[at], first + at) != 0; });
        std::uint16_t indices[block_flags::size + 8];
        for (const std::size_t at : std::span(indices, kept.list(indices)))
          search.write(values[at], first + at, next++);
      }
      place = next;
    });
    return place;
  }
  void append_search(const search_arguments& given, void* const* operands, kernel_parameter& to) const override {
    to.append(bound(given, operands));
  }

 private:
  Search bound(const search_arguments& given, void* const* operands) const {
    Search search = unbound_;
    search.given = given;
    search.bind(operands);
    return search;
  }

  Search unbound_;
};

inline namespace SLUICE_COMPILER {

template <class Record, class X, class Search>
signal<Record> search_for(const X& values, const search_options& options, const Search& search) {
  return signal<Record>(
      add_search(fuse_input(values), port_for<Record>({}), options,
                 std::unique_ptr<const search_code>(new typed_search<typename X::value_type, Search>(search)),
                 SLUICE_DETAIL_KERNELS(both_search_kernels, search_kernels<Search, input_evaluator<X>>)));
}

}  // namespace SLUICE_COMPILER
}  // namespace detail

inline namespace SLUICE_COMPILER {

/// Calls `function(sample<T>, others..., emitter<Record>&)` for each value, and keeps the records in order. It may be
/// called more than once for a value, and must emit the same each time. Of the others, a signal is a `sample` at the
/// same place, a table or an array parameter is a `table_view`, and any other parameter is its value.
template <class Record, class F, detail::signal_like X, detail::stage_operand... Others>
signal<Record> emit(const emit_options& declared, F function, const X& values, const Others&... others) {
  constexpr bool fits =
      std::is_invocable_v<const F&, sample<typename X::value_type>,
                          decltype(detail::emit_operand(detail::operand_view_for<Others>(), 0, {}))...,
                          emitter<Record>&>;
  static_assert(fits,
                "sluice: emit calls its function, as const, with a sample<T> for each signal, a table_view<T> for each "
                "table, and an emitter<Record>&");
  if constexpr (fits) {
    const std::vector<detail::operand> reads{detail::operand_for(others)...};
    const detail::search_options options{.name = declared.name,
                                         .settings = detail::digest_of(function),
                                         .reads_position = true,
                                         .counts_records = true,
                                         .most = declared.most,
                                         .history = declared.history,
                                         .ahead = declared.ahead,
                                         .items_per_record = declared.items_per_record,
                                         .extra_records = declared.extra_records,
                                         .others = reads};
    const detail::emit_search<Record, F, std::index_sequence_for<Others...>, detail::operand_view_for<Others>...>
        search{{}, {reads}, function};
    // A sample lends its neighbours by reference, so they must be stored.
    if (declared.history != 0 || declared.ahead != 0) {
      return detail::search_for<Record>(detail::signal_for<X>(values), options, search);
    }
    return detail::search_for<Record>(values, options, search);
  } else {
    return detail::stand_in<Record>();
  }
}

/// The values that satisfy `predicate`, of all channels, in the order in which they lie.
template <detail::signal_like X, class Predicate>
detail::signal_for<X> filter(const X& values, Predicate predicate) {
  using T = typename X::value_type;
  SLUICE_DETAIL_REQUIRE_PREDICATE(Predicate, T);
  if constexpr (detail::predicate_of<Predicate, T>) {
    return detail::search_for<T>(values, {.name = "filter", .settings = detail::digest_of(predicate)},
                                 detail::keep_search<T, Predicate>{{}, predicate});
  } else {
    return values;
  }
}

/// The same, each as a `hit` with its position, channel and bin.
template <detail::signal_like X, class Predicate>
auto find(const X& values, Predicate predicate) {
  using T = typename X::value_type;
  using record = hit<decltype(detail::lasting(std::declval<T>()))>;
  SLUICE_DETAIL_REQUIRE_PREDICATE(Predicate, T);
  if constexpr (detail::predicate_of<Predicate, T>) {
    return detail::search_for<record>(
        values, {.name = "find", .settings = detail::digest_of(predicate), .reads_position = true},
        detail::keep_search<record, Predicate>{{}, predicate});
  } else {
    return detail::stand_in<record>();
  }
}

}  // namespace SLUICE_COMPILER
}  // namespace sluice
