#pragma once

#include "sluice/kernels/standard.hpp"

namespace sluice {

/// The total of one key.
template <class Total>
struct keyed {
  std::uint64_t key;
  std::uint64_t count;  ///< Of its items.
  Total total;

  bool operator==(const keyed&) const = default;
};

/// The total of one key in one period.
template <class Total>
struct keyed_period {
  std::int64_t start;
  std::uint64_t key;
  std::uint64_t count;
  Total total;

  bool operator==(const keyed_period&) const = default;
};

}  // namespace sluice
