#pragma once

// Reductions and scans for each key. An item has one key, and each of its values is on its own. The items of one key
// are folded in their order, and the maps before the values fuse into the kernels.

#include "sluice/detail/key_code.hpp"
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

/// Any keys, of which at most `capacity` differ.
struct sparse_keys {
  std::size_t capacity;
  std::string name;
};

/// What `period` gives.
struct time_periods {
  signal<std::int64_t> time;
  std::int64_t length;
  bool is_unsigned = false;  ///< So a time that reads as negative is one that does not fit.
  std::int64_t lateness = 0;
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

/// A key that is compared by its bytes.
template <class T>
concept wide_key = (std::is_class_v<T> && !is_view<T> && !is_complex<T>) || (std::is_integral_v<T> && sizeof(T) > 8);

/// `Record<Total>`, or for a wide key `Record<Total, Key>`.
template <template <class, class...> class Record, class Keys, class X, class Reducer>
using keyed_record_t =
    std::conditional_t<wide_key<typename Keys::value_type>,
                       Record<meant_total_t<Reducer, typename X::value_type>, typename Keys::value_type>,
                       Record<meant_total_t<Reducer, typename X::value_type>>>;

/// Gives a wide key as whole words, with zeros for its padding.
template <class Key>
struct words_of_key {
  struct alignas(std::max(alignof(Key), alignof(std::uint64_t))) words {
    std::uint64_t bits[divide_up(sizeof(Key), sizeof(std::uint64_t))];
  };

  words used{};

  words_of_key() {
    std::memset(used.bits, 0xFF, sizeof(Key));
    if (!clear_padding(reinterpret_cast<Key*>(used.bits))) {
      throw usage_error("this compiler cannot tell where a key's padding is; give the key members that fill it");
    }
  }
  SLUICE_FN words operator()(const Key& key) const {
    words own{};
    memcpy(own.bits, static_cast<const void*>(&key), sizeof(Key));
    for (std::size_t word = 0; word < sizeof own.bits / sizeof(std::uint64_t); ++word)
      own.bits[word] &= used.bits[word];
    return own;
  }
};

inline namespace SLUICE_COMPILER {

/// Keys are stored as words and times in one type, so that the code that groups them is compiled once.
template <class To, class X>
signal<To> stored_as(const char* name, const X& numbers) {
  if constexpr (std::is_same_v<X, signal<To>>) {
    return numbers;
  } else {
    return sluice::stage(name, cast<To>(numbers));
  }
}

template <class Keys>
wire stored_keys(const Keys& keys) {
  if constexpr (wide_key<typename Keys::value_type>) {
    return wire_of(sluice::stage("keys", sluice::map(words_of_key<typename Keys::value_type>(), keys)));
  } else {
    return wire_of(stored_as<std::uint64_t>("keys", keys));
  }
}

template <keyed_result Kind, class Out, class Keys, class X, class Reducer>
signal<Out> by_key(const Keys& keys, const X& values, const Reducer& reducer, const key_request& asked,
                   const time_periods* per = nullptr) {
  using T = typename X::value_type;
  constexpr bool is_key = whole_number<typename Keys::value_type> || wide_key<typename Keys::value_type>;
  static_assert(is_key, "sluice: keys are integers, or structs or arrays of them; map anything else to one first");
  SLUICE_DETAIL_REQUIRE_REDUCER(Reducer, T);
  if constexpr (is_key && reducer_of<Reducer, T>) {
    const auto input = fuse_input(values);
    return signal<Out>(add_keyed(
        Kind, asked, stored_keys(keys), per != nullptr ? &wire_of(per->time) : nullptr, input,
        code_for_keys < Kind == keyed_result::running, T > (reducer),
        SLUICE_DETAIL_KERNELS(keyed_kernels | 1U << total_groups, key_kernels<Kind, Reducer, input_evaluator<X>>)));
  } else {
    return stand_in<Out>();
  }
}

}  // namespace SLUICE_COMPILER
}  // namespace detail

inline namespace SLUICE_COMPILER {

/// Periods of `length` that start at its multiples, in the unit of `time`: an integer for each item. A period closes
/// at the first item whose time is `lateness` or more past its end, and an item that comes for it after that fails the
/// run.
template <detail::signal_like X>
time_periods period(const X& time, std::int64_t length, std::int64_t lateness = 0) {
  constexpr bool whole = detail::whole_number<typename X::value_type>;
  static_assert(whole, "sluice: times are integers of up to 64 bits, such as nanoseconds");
  if constexpr (whole) {
    return {detail::stored_as<std::int64_t>("times", time), length, std::is_unsigned_v<typename X::value_type>,
            lateness};
  } else {
    return {detail::stand_in<std::int64_t>(), length};
  }
}

/// A summary with each key's result at its index. The keys are its first dimension, before those of an item.
template <detail::signal_like Keys, detail::signal_like X, class Reducer>
auto reduce_by_key(const Keys& keys, const X& values, Reducer reducer, const dense_keys& which,
                   detail::input_check<Reducer, typename X::value_type> = {}) {
  return detail::by_key<detail::keyed_result::by_key, detail::meant_total_t<Reducer, typename X::value_type>>(
      keys, values, reducer, {which.name, which.keys});
}

/// A summary of `capacity` entries, each a `keyed` result, in the order in which the keys first appeared. The entries
/// after the last key have a count of zero.
template <detail::signal_like Keys, detail::signal_like X, class Reducer>
auto reduce_by_key(const Keys& keys, const X& values, Reducer reducer, const sparse_keys& which,
                   detail::input_check<Reducer, typename X::value_type> = {}) {
  return detail::by_key<detail::keyed_result::records, detail::keyed_record_t<keyed, Keys, X, Reducer>>(
      keys, values, reducer, {which.name, 0, which.capacity});
}

/// A `keyed_period` record for each period and each key that appeared in it, by period and then in the order in which
/// they first appeared. The periods that are still open close at the stream's end. Such a stage is sequential.
template <detail::signal_like Keys, detail::signal_like X, class Reducer>
auto reduce_by_key(const Keys& keys, const X& values, Reducer reducer, const keys_per_period& which,
                   detail::input_check<Reducer, typename X::value_type> = {}) {
  return detail::by_key<detail::keyed_result::records, detail::keyed_record_t<keyed_period, Keys, X, Reducer>>(
      keys, values, reducer,
      {which.name, which.keys, which.capacity, which.per.length, which.per.is_unsigned, which.per.lateness},
      &which.per);
}

/// For each item, the reduction of it and all before it that have its key. Such a stage is sequential.
template <detail::signal_like Keys, detail::signal_like X, class Reducer>
auto scan_by_key(const Keys& keys, const X& values, Reducer reducer, const dense_keys& which,
                 detail::input_check<Reducer, typename X::value_type> = {}) {
  return detail::by_key<detail::keyed_result::running, detail::meant_total_t<Reducer, typename X::value_type>>(
      keys, values, reducer, {which.name, which.keys});
}

template <detail::signal_like Keys, detail::signal_like X, class Reducer>
auto scan_by_key(const Keys& keys, const X& values, Reducer reducer, const sparse_keys& which,
                 detail::input_check<Reducer, typename X::value_type> = {}) {
  return detail::by_key<detail::keyed_result::running, detail::meant_total_t<Reducer, typename X::value_type>>(
      keys, values, reducer, {which.name, 0, which.capacity});
}

}  // namespace SLUICE_COMPILER
}  // namespace sluice
