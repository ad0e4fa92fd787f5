#pragma once

// Sets of positions, as the stretches that they fill.

#include <algorithm>
#include <deque>
#include <span>
#include <utility>
#include <vector>

#include "sluice/kernels/chunk.hpp"

namespace sluice::detail {

/// In order, with positions between them.
using stretches = std::vector<extent>;

/// `first` must not lie before the last one's position.
inline void append_stretch(stretches& to, std::uint64_t first, std::uint64_t end) {
  if (first >= end) return;
  if (to.empty() || to.back().end() < first) return to.push_back({first, end - first});
  to.back().count = std::max(to.back().end(), end) - to.back().position;
}

inline stretches united(std::span<const extent> first, std::span<const extent> second) {
  stretches all;
  all.reserve(first.size() + second.size());
  while (!first.empty() || !second.empty()) {
    auto& sooner = second.empty() || (!first.empty() && first[0].position < second[0].position) ? first : second;
    append_stretch(all, sooner[0].position, sooner[0].end());
    sooner = sooner.subspan(1);
  }
  return all;
}

/// Those that overlap `range` or lie right beside it, whole.
inline std::span<const extent> touching(std::span<const extent> all, extent range) {
  const auto first = std::ranges::lower_bound(all, range.position, {}, &extent::end);
  return {first, std::ranges::upper_bound(first, all.end(), range.end(), {}, &extent::position)};
}

/// What lies within `range`.
inline stretches within(std::span<const extent> all, extent range) {
  stretches inside;
  for (const extent each : touching(all, range)) {
    append_stretch(inside, std::max(each.position, range.position), std::min(each.end(), range.end()));
  }
  return inside;
}

/// The same, piece by piece, for a reader that only moves on: those that end by the end of `range` leave the queue.
inline std::vector<extent> take_within(std::deque<extent>& queue, extent range) {
  std::vector<extent> inside;
  for (; !queue.empty() && queue.front().position < range.end(); queue.pop_front()) {
    const std::uint64_t first = std::max(queue.front().position, range.position);
    const std::uint64_t end = std::min(queue.front().end(), range.end());
    if (first < end) inside.push_back({first, end - first});
    if (end < queue.front().end()) break;
  }
  return inside;
}

/// What is left of `range` without them.
inline stretches outside(std::span<const extent> all, extent range) {
  stretches left;
  std::uint64_t next = range.position;
  for (const extent each : within(all, range)) append_stretch(left, std::exchange(next, each.end()), each.position);
  append_stretch(left, next, range.end());
  return left;
}

}  // namespace sluice::detail
