#pragma once

// Reductions and scans for each key. An item has one key, and each of its values is on its own. The items of one key
// are folded in their order, and the maps before the values fuse into the kernels.

#include "sluice/detail/reducer_code.hpp"
#include "sluice/detail/reducer_traits.hpp"
#include "sluice/flow/arithmetic.hpp"
#include "sluice/flow/keyed.hpp"
#include "sluice/flow/reducers.hpp"

#ifdef __CUDACC__
#include "sluice/kernels/keys.cuh"
#endif

namespace sluice {

/// Keys from 0 to `keys - 1`.
struct dense_keys {
  std::size_t keys;
  std::string name;  ///< Of the stage, if not that of its function.
};

/// Any 64-bit keys, of which at most `capacity` differ.
struct sparse_keys {
  std::size_t capacity;
  std::string name;
};

/// What `period` gives.
struct time_periods {
  signal<std::int64_t> time;
  std::int64_t length;
  bool is_unsigned = false;  ///< So a time that reads as negative is one that does not fit.
};

/// Keys of either kind, whose totals start again in each period. The capacity is that of one period.
struct keys_per_period {
  std::size_t keys = 0;
  std::size_t capacity = 0;
  time_periods per;
  std::string name;
};

namespace detail {

template <class T>
concept whole_number = (std::is_integral_v<T> || std::is_enum_v<T>) && sizeof(T) <= 8;

inline namespace SLUICE_COMPILER {

/// Keys and times are stored in one type each, so that the code that groups them is compiled once.
template <class To, class X>
signal<To> stored_as(const char* name, const X& numbers) {
  if constexpr (std::is_same_v<X, signal<To>>) {
    return numbers;
  } else {
    return sluice::stage(name, cast<To>(numbers));
  }
}

template <keyed_result Kind, class Keys, class X, class Reducer>
signal<keyed_output_t<Kind, meant_total_t<Reducer, typename X::value_type>>> by_key(const Keys& keys, const X& values,
                                                                                    const Reducer& reducer,
                                                                                    const key_request& asked,
                                                                                    const time_periods* per = nullptr) {
  using T = typename X::value_type;
  constexpr bool whole = whole_number<typename Keys::value_type>;
  static_assert(whole, "sluice: keys are integers of up to 64 bits; map anything else to one first");
  SLUICE_DETAIL_REQUIRE_REDUCER(Reducer, T);
  if constexpr (whole && reducer_of<Reducer, T>) {
    const auto input = fuse_input(values);
    return signal<keyed_output_t<Kind, result_t<Reducer>>>(add_keyed(
        Kind, asked, wire_of(stored_as<std::uint64_t>("keys", keys)), per != nullptr ? &wire_of(per->time) : nullptr,
        input, reducer_loops<Reducer, T>::template for_keys<Kind>(reducer),
        SLUICE_DETAIL_KERNELS(keyed_kernels,
                              fold_kernels<keyed_fold<Kind, Reducer>, sorted_source<input_evaluator<X>>>)));
  } else {
    return stand_in<keyed_output_t<Kind, meant_total_t<Reducer, T>>>();
  }
}

}  // namespace SLUICE_COMPILER
}  // namespace detail

inline namespace SLUICE_COMPILER {

/// Periods of `length` that start at its multiples, in the unit of `time`: an integer for each item, which never falls.
template <detail::signal_like X>
time_periods period(const X& time, std::int64_t length) {
  constexpr bool whole = detail::whole_number<typename X::value_type>;
  static_assert(whole, "sluice: times are integers of up to 64 bits, such as nanoseconds");
  if constexpr (whole) {
    return {detail::stored_as<std::int64_t>("times", time), length, std::is_unsigned_v<typename X::value_type>};
  } else {
    return {detail::stand_in<std::int64_t>(), length};
  }
}

/// A summary with each key's result at its index. The keys are its first dimension, before those of an item.
template <detail::signal_like Keys, detail::signal_like X, class Reducer>
auto reduce_by_key(const Keys& keys, const X& values, Reducer reducer, const dense_keys& which,
                   detail::input_check<Reducer, typename X::value_type> = {}) {
  return detail::by_key<detail::keyed_result::by_key>(keys, values, reducer, {which.name, which.keys});
}

/// A summary of `capacity` entries, each a `keyed` result, in the order in which the keys first appeared. The entries
/// after the last key have a count of zero.
template <detail::signal_like Keys, detail::signal_like X, class Reducer>
auto reduce_by_key(const Keys& keys, const X& values, Reducer reducer, const sparse_keys& which,
                   detail::input_check<Reducer, typename X::value_type> = {}) {
  return detail::by_key<detail::keyed_result::entries>(keys, values, reducer, {which.name, 0, which.capacity});
}

/// A `keyed_period` record for each period and each key that appeared in it, in the order in which they first appeared.
/// A period closes at the first item of a later one, or at the stream's end. Such a stage is sequential.
template <detail::signal_like Keys, detail::signal_like X, class Reducer>
auto reduce_by_key(const Keys& keys, const X& values, Reducer reducer, const keys_per_period& which,
                   detail::input_check<Reducer, typename X::value_type> = {}) {
  return detail::by_key<detail::keyed_result::periods>(
      keys, values, reducer, {which.name, which.keys, which.capacity, which.per.length, which.per.is_unsigned},
      &which.per);
}

/// For each item, the reduction of it and all before it that have its key. Such a stage is sequential.
template <detail::signal_like Keys, detail::signal_like X, class Reducer>
auto scan_by_key(const Keys& keys, const X& values, Reducer reducer, const dense_keys& which,
                 detail::input_check<Reducer, typename X::value_type> = {}) {
  return detail::by_key<detail::keyed_result::running>(keys, values, reducer, {which.name, which.keys});
}

template <detail::signal_like Keys, detail::signal_like X, class Reducer>
auto scan_by_key(const Keys& keys, const X& values, Reducer reducer, const sparse_keys& which,
                 detail::input_check<Reducer, typename X::value_type> = {}) {
  return detail::by_key<detail::keyed_result::running>(keys, values, reducer, {which.name, 0, which.capacity});
}

}  // namespace SLUICE_COMPILER
}  // namespace sluice
