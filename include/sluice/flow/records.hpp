#pragma once

// Stages whose number of outputs depends on the data. Maps, windows, reductions, scans and these stages themselves
// can follow them on the device, and only what is left at the end crosses the link.

#include "sluice/flow/expression.hpp"
#include "sluice/flow/fold.hpp"
#include "sluice/flow/reducers.hpp"

namespace sluice {

/// One value of a signal, with where it lies and what came before it.
template <class T>
class sample {
 public:
  SLUICE_FN sample(const T* chunk, detail::place where) : at_(chunk + where.index), where_(where) {}

  /// The value `back` items earlier in the same channel, as far as the stage's history goes.
  [[nodiscard]] SLUICE_FN const T& value(std::size_t back = 0) const { return *(at_ - back * where_.form.width()); }
  [[nodiscard]] SLUICE_FN std::uint64_t position() const { return where_.position(); }
  [[nodiscard]] SLUICE_FN std::size_t channel() const { return where_.column() / where_.form.length; }
  [[nodiscard]] SLUICE_FN std::size_t bin() const { return where_.index % where_.form.length; }

 private:
  const T* at_;
  detail::place where_;
};

/// Takes the records of one sample.
template <class Record>
class emitter {
 public:
  SLUICE_FN emitter(Record* to, unsigned most) : to_(to), most_(most) {}

  /// One record more than the stage declared fails the run.
  SLUICE_FN void operator()(const Record& record) {
    if (count_ == most_) {
#ifdef __CUDA_ARCH__
      __trap();
#else
      throw error("it emitted more than the " + std::to_string(most_) + " records a sample that it declared");
#endif
    }
    if (to_ != nullptr) to_[count_] = record;
    ++count_;
  }
  [[nodiscard]] SLUICE_FN unsigned count() const { return count_; }

 private:
  Record* to_;
  unsigned most_;
  unsigned count_ = 0;
};

struct emit_options {
  std::string name = "emit";
  unsigned most = 1;        ///< Records for one sample. There is always room for all of them.
  std::size_t history = 0;  ///< How far back `sample::value` may look.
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

/// What `runs` gives.
template <class Total>
struct run {
  std::uint64_t start;
  std::uint64_t length;
  Total total;

  bool operator==(const run&) const = default;
};

namespace detail {

/// Counts the records, which gives each its place; the count that the lane carries is the records' position.
template <class T, class Record, class F>
struct emit_fold {
  using value = std::uint64_t;
  static constexpr bool stores = true;
  static constexpr bool may_be_wide = false;

  F function;
  const T* in;
  Record* out;
  extent_ref input;
  extent* records;
  shape form;
  unsigned most;

  SLUICE_FN unsigned visit(std::size_t index, Record* to) const {
    emitter<Record> taker(to, most);
    function(sample<T>(in, {index, input.get().position, form}), taker);
    return taker.count();
  }

  SLUICE_FN value identity() const { return 0; }
  SLUICE_FN value combine(value earlier, value later) const { return earlier + later; }
  SLUICE_FN value load(std::size_t index, std::size_t) const { return visit(index, nullptr); }
  SLUICE_FN void carry(std::size_t, value before, value after) const { *records = {before, after - before}; }
  SLUICE_FN void store(std::size_t index, std::size_t, value before, value after) const {
    if (after != before) visit(index, out + (before - records->position));
  }
};

template <class T, class Predicate, bool Locates>
struct keep_if {
  Predicate predicate;

  template <class Record>
  SLUICE_FN void operator()(const sample<T>& at, emitter<Record>& emit) const {
    if (!predicate(at.value())) return;
    if constexpr (Locates) {
      emit({at.position(), static_cast<std::uint32_t>(at.channel()), static_cast<std::uint32_t>(at.bin()), at.value()});
    } else {
      emit(at.value());
    }
  }
};

template <class T, class Predicate, class Reducer>
struct runs_fold {
  using total = accumulator_t<Reducer>;
  /// A stretch of input: the runs that ended in it, and the one that is open at its end.
  struct value {
    std::uint64_t ended;
    std::uint64_t open_length;
    total open_total;
    bool starts_with_miss;
    bool has_miss;
  };
  static constexpr bool stores = true;
  static constexpr bool may_be_wide = false;

  Predicate predicate;
  Reducer reducer;
  const T* in;
  run<total>* out;
  extent input;
  extent* records;
  bool last;

  SLUICE_FN value identity() const { return {0, 0, reducer.identity(), false, false}; }
  SLUICE_FN value combine(const value& earlier, const value& later) const {
    const bool earlier_is_empty = !earlier.has_miss && earlier.open_length == 0;
    return {earlier.ended + later.ended + (earlier.open_length != 0 && later.starts_with_miss ? 1 : 0),
            later.has_miss ? later.open_length : earlier.open_length + later.open_length,
            later.has_miss ? later.open_total : reducer.combine(earlier.open_total, later.open_total),
            earlier_is_empty ? later.starts_with_miss : earlier.starts_with_miss, earlier.has_miss || later.has_miss};
  }
  SLUICE_FN bool all_miss(const T* four) const {
    return !predicate(four[0]) && !predicate(four[1]) && !predicate(four[2]) && !predicate(four[3]);
  }
  template <bool Stores>
  SLUICE_FN value fold_stretch(value so_far, std::size_t begin, std::size_t end) const {
    if (begin < end && !so_far.has_miss && so_far.open_length == 0) so_far.starts_with_miss = !predicate(in[begin]);
    for (std::size_t item = begin; item < end;) {
      for (; item < end && predicate(in[item]); ++item, ++so_far.open_length) {
        so_far.open_total = reducer.combine(so_far.open_total, reducer.lift(in[item]));
      }
      if (item == end) break;
      if (so_far.open_length != 0) {
        if constexpr (Stores) out[so_far.ended - records->position] = closed(so_far, input.position + item);
        ++so_far.ended;
      }
      so_far = {so_far.ended, 0, reducer.identity(), so_far.starts_with_miss, true};
      for (++item; item + 4 <= end && all_miss(in + item);) item += 4;
      while (item < end && !predicate(in[item])) ++item;
    }
    return so_far;
  }
  SLUICE_FN run<total> closed(const value& upto, std::uint64_t end) const {
    return {end - upto.open_length, upto.open_length, upto.open_total};
  }
  SLUICE_FN void carry(std::size_t, const value& before, const value& after) const {
    std::uint64_t count = after.ended - before.ended;
    if (last && after.open_length != 0) out[count++] = closed(after, input.position + input.count);
    *records = {before.ended, count};
  }
};

/// Whether a reducer's accumulator is its result already.
template <class Reducer>
inline constexpr bool finishes_itself = false;
template <class T>
inline constexpr bool finishes_itself<minimum<T>> = true;
template <class T>
inline constexpr bool finishes_itself<maximum<T>> = true;
template <class T, class Operator>
inline constexpr bool finishes_itself<monoid<T, Operator>> = true;
template <class T, class Result>
inline constexpr bool finishes_itself<sum<T, Result>> = std::is_same_v<typename sum<T, Result>::total, Result>;

template <class Reducer>
struct finish_run {
  Reducer reducer;

  SLUICE_FN run<result_t<Reducer>> operator()(const run<accumulator_t<Reducer>>& open) const {
    return {open.start, open.length, reducer.finish(open.total)};
  }
};

inline namespace SLUICE_COMPILER {

template <class Record, class T, class F>
signal<Record> make_emit(const emit_options& declared, F function, const signal<T>& x, bool reads_position) {
  if (declared.most == 0) throw usage_error("stage '" + declared.name + "' must be able to emit at least 1 record");
  const shape form = x.shape();
  stage made{.name = declared.name,
             .outputs = {port_for<Record>({})},
             .yield = yield::records,
             .most_records = {form.width() * declared.most},
             .history = declared.history,
             .split = splits::by_counting{},
             .launches = {.reads_position = reads_position, .takes_records = true}};
  make_fold(made, std::uint64_t{0}, 1, form.width(), [function, form, most = declared.most](const call& arguments) {
    return emit_fold<T, Record, F>{
        function,     operand_at<T>(arguments, 0), static_cast<Record*>(arguments.buffers.back()),
        arguments.in, arguments.records,           form,
        most};
  });
  return attach<Record>(std::move(made), x);
}

}  // namespace SLUICE_COMPILER
}  // namespace detail

inline namespace SLUICE_COMPILER {

/// Calls `function(sample<T>, emitter<Record>&)` for each value, and keeps the records in order. It is called more
/// than once for a value, and must emit the same each time.
template <class Record, class F, detail::signal_like X>
signal<Record> emit(const emit_options& declared, F function, const X& values) {
  return detail::make_emit<Record>(declared, function, detail::signal_for<X>(values), true);
}

/// The values that satisfy `predicate`, of all channels, in the order in which they lie.
template <detail::signal_like X, class Predicate>
detail::signal_for<X> filter(const X& values, Predicate predicate) {
  using T = typename X::value_type;
  return detail::make_emit<T>({"filter"}, detail::keep_if<T, Predicate, false>{predicate}, signal<T>(values), false);
}

/// The same, each with its position, channel and bin.
template <detail::signal_like X, class Predicate>
signal<hit<typename X::value_type>> find(const X& values, Predicate predicate) {
  using T = typename X::value_type;
  return detail::make_emit<hit<T>>({"find"}, detail::keep_if<T, Predicate, true>{predicate}, signal<T>(values), true);
}

/// A record for each unbroken run of values that satisfy `predicate`, the one that is open at the end too, with the
/// reduction of its values. It takes one channel. It can be split into ranges only with `minimum`, `maximum`, a
/// `monoid` or a floating-point `sum` in 64 bits.
template <detail::signal_like X, class Predicate, class Reducer>
signal<run<detail::result_t<Reducer>>> runs(const X& values, Predicate predicate, Reducer reducer) {
  using T = typename X::value_type;
  using fold = detail::runs_fold<T, Predicate, Reducer>;
  using record = run<detail::accumulator_t<Reducer>>;
  const signal<T>& x = values;
  if (x.shape().width() != 1) {
    throw usage_error("runs takes one channel, but '" + x.name() + "' has " + std::to_string(x.shape().width()) +
                      " values an item");
  }
  detail::stage made{
      .name = "runs", .outputs = {detail::port_for<record>({})}, .yield = yield::records, .most_records = {1, 2}};
  made.split = detail::splits::by_stitching{[reducer](void* earlier, const void* later) {
    record& first = *static_cast<record*>(earlier);
    const record& second = *static_cast<const record*>(later);
    if (first.start + first.length != second.start) return false;
    first = {first.start, first.length + second.length, reducer.combine(first.total, second.total)};
    return true;
  }};
  detail::make_fold(made, fold{predicate, reducer}.identity(), 1, 1, [=](const detail::call& arguments) {
    return fold{predicate,
                reducer,
                detail::operand_at<T>(arguments, 0),
                static_cast<record*>(arguments.buffers.back()),
                arguments.in.known,
                arguments.records,
                arguments.last};
  });
  signal<record> found = detail::attach<record>(std::move(made), x);
  if constexpr (detail::finishes_itself<Reducer>) {
    return found;
  } else {
    return sluice::stage("totals of runs", map(detail::finish_run<Reducer>{reducer}, found));
  }
}

}  // namespace SLUICE_COMPILER
}  // namespace sluice
