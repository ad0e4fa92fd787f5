#pragma once

#include "sluice/kernels/standard.hpp"

namespace sluice {
namespace detail {

template <class Key = std::uint64_t>
struct key_type {
  using type = Key;
};

}  // namespace detail

// A `Key` is given only for keys that are no integers of up to 64 bits. It is no default argument, since that would be
// part of the type's name, which checkpoints depend on.

/// The total of one key.
template <class Total, class... Key>
struct keyed {
  typename detail::key_type<Key...>::type key;
  std::uint64_t count;  ///< Of its items.
  Total total;

  bool operator==(const keyed&) const = default;
};

/// The total of one key in one period.
template <class Total, class... Key>
struct keyed_period {
  std::int64_t start;
  typename detail::key_type<Key...>::type key;
  std::uint64_t count;
  Total total;

  bool operator==(const keyed_period&) const = default;
};

}  // namespace sluice
