#pragma once

#include <cstdint>
#include <vector>

#include "sluice/device/call.hpp"

namespace test {

using ints = std::vector<std::int32_t>;
using words = std::vector<std::uint64_t>;

/// A polynomial hash: associative, exact, and changed by any loss, repeat or swap.
struct hash {
  struct total {
    std::uint64_t value;
    std::uint64_t scale;
  };
  SLUICE_FN total identity() const { return {0, 1}; }
  SLUICE_FN total lift(std::int32_t x) const { return {static_cast<std::uint64_t>(x), 1'000'003}; }
  SLUICE_FN total combine(total a, total b) const { return {a.value * b.scale + b.value, a.scale * b.scale}; }
  SLUICE_FN std::uint64_t finish(total all) const { return all.value; }
};

inline std::uint64_t hash_step(std::uint64_t before, std::int32_t x) {
  return before * 1'000'003 + static_cast<std::uint64_t>(x);
}

struct above {
  std::int32_t limit;
  SLUICE_FN bool operator()(std::int32_t x) const { return x > limit; }
};

template <class T, class More>
void append(std::vector<T>& to, const More& more) {
  to.insert(to.end(), more.begin(), more.end());
}

}  // namespace test
