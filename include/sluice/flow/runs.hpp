#pragma once

// Unbroken runs of values that pass a test. records.hpp includes it.

#include "sluice/detail/search.hpp"
#include "sluice/flow/fold.hpp"

namespace sluice {

/// What `runs` gives.
template <class Total>
struct run {
  std::uint64_t start;
  std::uint64_t length;
  Total total;

  bool operator==(const run&) const = default;
};

namespace detail {

template <class Predicate, class Reducer>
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

  Predicate predicate;
  Reducer reducer;
  run<total>* out;
  extent input;
  extent* records;
  bool last;

  SLUICE_FN value identity() const { return {0, 0, reducer.identity(), false, false}; }
  SLUICE_FN static bool is_empty(const value& stretch) { return !stretch.has_miss && stretch.open_length == 0; }
  SLUICE_FN value combine(const value& earlier, const value& later) const {
    return {earlier.ended + later.ended + (earlier.open_length != 0 && later.starts_with_miss ? 1 : 0),
            later.has_miss ? later.open_length : earlier.open_length + later.open_length,
            later.has_miss ? later.open_total : reducer.combine(earlier.open_total, later.open_total),
            is_empty(earlier) ? later.starts_with_miss : earlier.starts_with_miss, earlier.has_miss || later.has_miss};
  }
  SLUICE_FN value after_miss(const value& before) const {
    return {before.ended + (before.open_length != 0 ? 1 : 0), 0, reducer.identity(),
            before.starts_with_miss || is_empty(before), true};
  }
  template <class T>
  SLUICE_FN value add(const value& before, const T& element, std::size_t) const {
    if (!predicate(element)) return after_miss(before);
    return {before.ended, before.open_length + 1, folded(reducer, before.open_total, element), before.starts_with_miss,
            before.has_miss};
  }

  /// The open run, if the chunk's item `end` is the first after it.
  SLUICE_FN run<total> closed(const value& upto, std::size_t end) const {
    return {input.position + end - upto.open_length, upto.open_length, upto.open_total};
  }
  SLUICE_FN void store(std::size_t item, std::size_t, const value& before, const value& after) const {
    if (after.ended != before.ended) out[before.ended - records->position] = closed(before, item);
  }
  SLUICE_FN void carry(std::size_t, const value& before, const value& after) const {
    std::uint64_t count = after.ended - before.ended;
    if (last && after.open_length != 0) out[count++] = closed(after, input.count);
    *records = {before.ended, count};
  }
};

/// The CPU's phase 0 writes the runs that end in the chunk, as if nothing came before it.
template <class Fold, class T>
typename Fold::value find_runs_on_cpu(const Fold& given, value_blocks<T>& from) {
  constexpr std::size_t block = value_blocks<T>::size;
  typename Fold::value found = given.identity();
  vectorised([&] {
    const Fold fold = given;
    typename Fold::value so_far = fold.identity();
    for (std::size_t first = 0; first < fold.input.count && !from.stopped(); first += block) {
      const std::size_t count = std::min<std::size_t>(block, fold.input.count - first);
      const T* const values = from.read(first, count);
      const block_flags<block> passes(count,
                                      [&](std::size_t at) { return static_cast<bool>(fold.predicate(values[at])); });
      for (std::size_t at = 0; at < count;) {
        const std::size_t miss = passes.next(at, false);
        so_far.open_total = fold_column(fold.reducer, so_far.open_total, values + at, miss - at, 1);
        so_far.open_length += miss - at;
        if (miss == count) break;
        if (so_far.open_length != 0) fold.out[so_far.ended] = fold.closed(so_far, first + miss);
        so_far = fold.after_miss(so_far);
        at = passes.next(miss, true);
      }
    }
    found = so_far;
  });
  return found;
}

/// Its phase 1 adds the run that was open before the chunk, as a record of its own or as the start of the first.
template <class Fold>
void join_runs_on_cpu(const Fold& fold, const typename Fold::value& chunk, typename Fold::value& state) {
  if (state.open_length != 0 && chunk.starts_with_miss) {
    std::copy_backward(fold.out, fold.out + chunk.ended, fold.out + chunk.ended + 1);
    fold.out[0] = fold.closed(state, 0);
  } else if (state.open_length != 0 && chunk.has_miss) {
    fold.out[0] = {fold.input.position - state.open_length, state.open_length + fold.out[0].length,
                   fold.reducer.combine(state.open_total, fold.out[0].total)};
  }
  const typename Fold::value after = fold.combine(state, chunk);
  fold.carry(0, state, after);
  state = after;
}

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

/// The runs with their accumulators, which is the form in which the halves of one can be joined.
template <class Evaluator, class Predicate, class Reducer>
signal<run<accumulator_t<Reducer>>> connect_runs(const fused_input<Evaluator>& input, const Predicate& predicate,
                                                 const Reducer& reducer) {
  using fold = runs_fold<Predicate, Reducer>;
  using value = typename fold::value;
  using record = run<accumulator_t<Reducer>>;
  if (input.shape.width() != 1) {
    throw usage_error("runs takes one channel, but '" + input.name + "' has " + std::to_string(input.shape.width()) +
                      " values an item");
  }
  const auto stitch = [reducer](void* earlier, const void* later) {
    record& first = *static_cast<record*>(earlier);
    const record& second = *static_cast<const record*>(later);
    if (first.start + first.length != second.start) return false;
    first = {first.start, first.length + second.length, reducer.combine(first.total, second.total)};
    return true;
  };
  stage made{.name = "runs",
             .outputs = {port_for<record>({})},
             .yield = yield::records,
             .most_records = {1, 2},
             .phases = 3,
             .state_phase = 1,
             .state = state_of(1, fold{predicate, reducer}.identity()),
             .split = splits::by_stitching{stitch},
             .scratch_bytes = [](std::size_t, bool on_gpu) {
               return (on_gpu ? gpu_fold_tuning::enough_blocks : 1) * sizeof(value);
             }};
  made.settings = digest_of(predicate, reducer);
  const auto fold_for = [predicate, reducer](const call& arguments) {
    return fold{predicate,          reducer,           static_cast<record*>(arguments.buffers.back()),
                arguments.in.known, arguments.records, arguments.last};
  };
  std::vector<operand> operands;
  const auto bind = input.add_to(made, operands);
  made.cpu = [=](const call& arguments) {
    value& chunk = *static_cast<value*>(arguments.scratch);
    if (arguments.phase == 1) join_runs_on_cpu(fold_for(arguments), chunk, *static_cast<value*>(arguments.state));
    if (arguments.phase != 0) return;
    const reader<Evaluator> from = bind(arguments);
    value_blocks<typename Evaluator::value_type> values(from, arguments);
    chunk = find_runs_on_cpu(fold_for(arguments), values);
  };
#ifdef __CUDACC__
  made.cuda = [=](const call& arguments) {
    const gpu_fold<fold, chunk_source<Evaluator>, true> kernels(fold_for(arguments), {bind(arguments), 1},
                                                                {arguments.in}, arguments.scratch, arguments.stream);
    kernels.scan_step(arguments.phase, static_cast<value*>(arguments.state));
  };
#endif
  return signal<record>(connect(std::move(made), std::move(operands)));
}

}  // namespace SLUICE_COMPILER
}  // namespace detail

inline namespace SLUICE_COMPILER {

/// A record for each unbroken run of values that satisfy `predicate`, the one that is open at the end too, with the
/// reduction of its values. It takes one channel. It can be split into ranges only with `minimum`, `maximum`, a
/// `monoid` or a floating-point `sum` in 64 bits.
template <detail::signal_like X, class Predicate, class Reducer>
auto runs(const X& values, Predicate predicate, Reducer reducer,
          detail::input_check<Reducer, typename X::value_type> = {}) {
  using T = typename X::value_type;
  SLUICE_DETAIL_REQUIRE_PREDICATE(Predicate, T);
  SLUICE_DETAIL_REQUIRE_REDUCER(Reducer, T);
  if constexpr (!detail::predicate_of<Predicate, T> || !detail::reducer_of<Reducer, T>) {
    return detail::stand_in<run<detail::meant_total_t<Reducer, T>>>();
  } else if constexpr (detail::finishes_itself<Reducer>) {
    return detail::connect_runs(detail::fuse_input(values), predicate, reducer);
  } else {
    return sluice::stage("totals of runs", map(detail::finish_run<Reducer>{reducer},
                                               detail::connect_runs(detail::fuse_input(values), predicate, reducer)));
  }
}

}  // namespace SLUICE_COMPILER
}  // namespace sluice
