#pragma once

// What the kernels of folds, histograms and searches share.

#include "sluice/detail/reader.hpp"

namespace sluice::detail {

inline constexpr unsigned warp_threads = 32;
inline constexpr unsigned whole_warp = 0xFFFF'FFFFU;

/// `from[index + offset]` in two steps. A thread fetches a batch before it computes the first value, or each load would
/// wait for the one before. Loads that differ in `offset` alone share their 64-bit arithmetic.
template <class Evaluator>
SLUICE_FN auto fetch_one(const reader<Evaluator>& from, std::size_t index, std::uint32_t offset = 0) {
  if constexpr (reader<Evaluator>::stored) {
    return (from.data() + index)[offset];
  } else {
    return from.tree.template fetch<1>(from.chunk, static_cast<std::ptrdiff_t>(index + offset));
  }
}

template <class Evaluator, class Fetched>
__device__ typename Evaluator::value_type value_of_one(const reader<Evaluator>& from, const Fetched& fetched) {
  if constexpr (reader<Evaluator>::stored) {
    return fetched;
  } else {
    return from.tree.value(fetched, 0);
  }
}

}  // namespace sluice::detail
