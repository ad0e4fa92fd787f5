#pragma once

// Stages whose number of outputs depends on the data. Maps, windows, reductions, scans and these stages themselves
// can follow them on the device, and only what is left at the end crosses the link. The maps before them fuse into
// their kernels.

#include "sluice/detail/search.hpp"
#include "sluice/flow/expression.hpp"
#include "sluice/flow/runs.hpp"

namespace sluice {
namespace detail {

/// Where a value lies in its stream.
struct sample_place {
  std::uint64_t position = 0;
  std::uint32_t column = 0;
  std::uint32_t width = 1;
  divider32 length;
};

/// Finds that from a value's index in its chunk.
struct sample_locator {
  chunk_form chunk;
  divider32 length;

  SLUICE_FN sample_place operator()(std::size_t index) const {
    return {chunk.items.get().position + chunk.width.quotient(index), chunk.width.remainder(index),
            chunk.width.divisor(), length};
  }
};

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
  unsigned most = 1;        ///< Records for one sample. There is always room for all of them.
  std::size_t history = 0;  ///< How far back `sample::value` may look.
  std::size_t ahead = 0;    ///< How far `sample::ahead` may look. Zeros follow the stream's end.
};

/// What `find` gives.
template <class T>
struct hit {
  std::uint64_t position;
  std::uint32_t channel;
  std::uint32_t bin;
  T value;

  bool operator==(const hit&) const = default;
};

namespace detail {

template <class Record, class F>
struct emit_search {
  static constexpr bool looks_around = true;

  F function;
  sample_locator locate;
  unsigned most;
  fault_flag fault;

  template <class T>
  SLUICE_FN unsigned write(const T& value, std::size_t index, Record* to) const {
    emitted tally;
    emitter<Record> taker(to, most, tally);
    function(sample<T>(&value, locate(index)), taker);
    if (tally.too_many) fault.raise(locate(index).position);
    return tally.count;
  }
  template <class T>
  SLUICE_FN unsigned count(const T& value, std::size_t index) const {
    return write(value, index, nullptr);
  }
};

/// What a hit keeps of a value. A view lasts for one chunk only, so it gives something that stands for it.
template <class T>
SLUICE_FN auto lasting(const T& value) {
  if constexpr (is_view<T>) {
    return value.detached();
  } else {
    return value;
  }
}

template <class Predicate>
struct keep_search {
  static constexpr bool looks_around = false;
  static constexpr unsigned most = 1;

  Predicate predicate;
  sample_locator locate;

  template <class T>
  SLUICE_FN unsigned count(const T& value, std::size_t) const {
    return predicate(value) ? 1 : 0;
  }
  template <class T, class Record>
  SLUICE_FN unsigned write(const T& value, std::size_t index, Record* to) const {
    if constexpr (std::is_same_v<T, Record>) {
      *to = value;
    } else {
      const sample_place where = locate(index);
      *to = {where.position, where.length.quotient(where.column), where.length.remainder(where.column), lasting(value)};
    }
    return 1;
  }
};

inline namespace SLUICE_COMPILER {

template <class Record, class Evaluator, class F>
signal<Record> connect_emit(const emit_options& declared, const F& function, const fused_input<Evaluator>& input) {
  const auto make = [function, length = divider32(input.shape.length), most = declared.most](const chunk_form& chunk,
                                                                                             const call& arguments) {
    return emit_search<Record, F>{function, {chunk, length}, most, arguments.fault};
  };
  return connect_search<Record>(
      {.name = declared.name,
       .history = declared.history,
       .ahead = declared.ahead,
       .launches = {.reads_position = true},
       .faults = {"it emitted more than the " + std::to_string(declared.most) + " records a sample that it declared"},
       .settings = digest_of(function)},
      input, declared.most, make);
}

template <class Record, class Evaluator, class Predicate>
signal<Record> connect_keep(stage made, const fused_input<Evaluator>& input, const Predicate& predicate) {
  made.settings = digest_of(predicate);
  return connect_search<Record>(
      std::move(made), input, 1,
      [predicate, length = divider32(input.shape.length)](const chunk_form& chunk, const call&) {
        return keep_search<Predicate>{predicate, {chunk, length}};
      });
}

}  // namespace SLUICE_COMPILER
}  // namespace detail

inline namespace SLUICE_COMPILER {

/// Calls `function(sample<T>, emitter<Record>&)` for each value, and keeps the records in order. It may be called more
/// than once for a value, and must emit the same each time.
template <class Record, class F, detail::signal_like X>
signal<Record> emit(const emit_options& declared, F function, const X& values) {
  constexpr bool fits = std::is_invocable_v<const F&, sample<typename X::value_type>, emitter<Record>&>;
  static_assert(fits, "sluice: emit calls its function, as const, with a sample<T> and an emitter<Record>&");
  if (declared.most == 0) throw usage_error("stage '" + declared.name + "' must be able to emit at least 1 record");
  if constexpr (fits) {
    // A sample lends its neighbours by reference, so they must be stored.
    if (declared.history != 0 || declared.ahead != 0) {
      return detail::connect_emit<Record>(declared, function, detail::fuse_input(detail::signal_for<X>(values)));
    }
    return detail::connect_emit<Record>(declared, function, detail::fuse_input(values));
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
    return detail::connect_keep<T>({.name = "filter"}, detail::fuse_input(values), predicate);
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
    return detail::connect_keep<record>({.name = "find", .launches = {.reads_position = true}},
                                        detail::fuse_input(values), predicate);
  } else {
    return detail::stand_in<record>();
  }
}

}  // namespace SLUICE_COMPILER
}  // namespace sluice
