#pragma once

// Unbroken runs of values that pass a test. records.hpp includes it.

#include "sluice/detail/block_flags.hpp"
#include "sluice/detail/reducer_code.hpp"
#include "sluice/detail/reducer_traits.hpp"
#include "sluice/flow/expression.hpp"
#include "sluice/kernels/runs.hpp"

#ifdef __CUDACC__
#include "sluice/kernels/fold.cuh"
#endif

namespace sluice {
namespace detail {

/// The members of a `runs_code`. The runs have their accumulators, which is the form in which halves can be joined.
template <class T, class Predicate, class Reducer>
struct runs_loops {
  using fold_type = runs_fold<Predicate, Reducer>;
  using stretch = typename fold_type::value;
  using record = run<accumulator_t<Reducer>>;

  static fold_type fold_for(const runs_code& code, const runs_arguments& given) {
    return {given, *static_cast<const Predicate*>(code.predicate.object.get()),
            *static_cast<const Reducer*>(code.reducer.object.get())};
  }

  static void find(const runs_code& code, const runs_arguments& given, const void* block, std::size_t first,
                   std::size_t count, void* found) {
    vectorised([&] {
      const fold_type fold = fold_for(code, given);
      const T* const values = static_cast<const T*>(block);
      const block_flags passes(count, [&](std::size_t at) { return static_cast<bool>(fold.predicate(values[at])); });
      stretch so_far = *static_cast<stretch*>(found);
      for (std::size_t at = 0; at < count;) {
        const std::size_t miss = passes.next(at, false);
        so_far.open_total = fold_column(fold.reducer, so_far.open_total, values + at, miss - at, 1);
        so_far.open_length += miss - at;
        if (miss == count) break;
        if (so_far.open_length != 0) fold.out()[so_far.ended] = fold.closed(so_far, first + miss);
        so_far = fold.after_miss(so_far);
        at = passes.next(miss, true);
      }
      *static_cast<stretch*>(found) = so_far;
    });
  }

  static void miss(const runs_code& code, const runs_arguments& given, std::size_t item, void* found) {
    const fold_type fold = fold_for(code, given);
    stretch& so_far = *static_cast<stretch*>(found);
    if (so_far.open_length != 0) fold.out()[so_far.ended] = fold.closed(so_far, item);
    so_far = fold.after_miss(so_far);
  }

  static void join(const runs_code& code, const runs_arguments& given, const void* found, void* its_state) {
    const fold_type fold = fold_for(code, given);
    const stretch& chunk = *static_cast<const stretch*>(found);
    stretch& state = *static_cast<stretch*>(its_state);
    record* const out = fold.out();
    if (state.open_length != 0 && chunk.starts_with_miss) {
      std::copy_backward(out, out + chunk.ended, out + chunk.ended + 1);
      out[0] = fold.closed(state, 0);
    } else if (state.open_length != 0 && chunk.has_miss) {
      out[0] = {given.input.position - state.open_length, state.open_length + out[0].length,
                fold.reducer.combine(state.open_total, out[0].total)};
    }
    const stretch after = fold.combine(state, chunk);
    fold.carry(0, state, after);
    state = after;
  }

  static bool stitch(const runs_code& code, void* earlier, const void* later) {
    record& first = *static_cast<record*>(earlier);
    const record& second = *static_cast<const record*>(later);
    if (first.start + first.length != second.start) return false;
    first = {first.start, first.length + second.length, fold_for(code, {}).reducer.combine(first.total, second.total)};
    return true;
  }

  static runs_code code(const Predicate& predicate, const Reducer& reducer) {
    const stretch identity = fold_type{{}, predicate, reducer}.identity();
    return {erased_object::of(predicate),
            erased_object::of(reducer),
            digest_of(predicate, reducer),
            port_for<record>({}),
            bytes_of(std::span(&identity, 1)),
            find,
            miss,
            join,
            stitch};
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

template <class X, class Predicate, class Reducer>
signal<run<accumulator_t<Reducer>>> open_runs(const X& values, const Predicate& predicate, const Reducer& reducer) {
  return signal<run<accumulator_t<Reducer>>>(
      add_runs(fuse_input(values), runs_loops<typename X::value_type, Predicate, Reducer>::code(predicate, reducer),
               SLUICE_DETAIL_KERNELS(one_column_scan_kernels,
                                     fold_kernels<runs_fold<Predicate, Reducer>, chunk_source<input_evaluator<X>>>)));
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
    return detail::open_runs(values, predicate, reducer);
  } else {
    return sluice::stage("totals of runs",
                         map(detail::finish_run<Reducer>{reducer}, detail::open_runs(values, predicate, reducer)));
  }
}

}  // namespace SLUICE_COMPILER
}  // namespace sluice
