#pragma once

// What the tests of dimensions share.

#include <doctest/doctest.h>

#include "sluice/sluice.hpp"
#include "support/devices.hpp"

namespace test {

using ints = std::vector<std::int32_t>;
using sizes = std::vector<std::size_t>;

inline std::size_t product(const sizes& of) { return sluice::dims(of).count(); }

inline sizes random_sizes(std::mt19937_64& random, std::size_t rank, std::size_t largest) {
  sizes made(rank);
  for (std::size_t& size : made) size = 1 + random() % largest;
  return made;
}

/// As NumPy's `unravel_index`.
inline sizes unravel(std::size_t column, const sizes& of) {
  sizes index(of.size());
  for (std::size_t axis = of.size(); axis-- > 0; column /= of[axis]) index[axis] = column % of[axis];
  return index;
}

inline std::size_t ravel(const sizes& index, const sizes& of) {
  std::size_t column = 0;
  for (std::size_t axis = 0; axis < of.size(); ++axis) column = column * of[axis] + index[axis];
  return column;
}

/// Checks that `y` is `expected` when `x` is `given`: over arrays and live in ragged pieces, under random schedules,
/// and on several simulated devices unless the pipeline is sequential.
template <class In, class Out>
void check_everywhere(const sluice::signal<In>& x, const sluice::signal<Out>& y, const std::vector<In>& given,
                      const std::vector<Out>& expected, std::uint64_t seed, bool splits = true) {
  const sluice::pipeline subject(sluice::inputs(x), sluice::outputs(y));
  const std::size_t width = x.shape().width();
  const std::size_t items = given.size() / width;
  std::mt19937_64 random(seed);
  if (!on_gpu()) {  // Long chunks take other loops on the CPU.
    std::vector<Out> found;
    subject.run({given}, {found}, {.device = sluice::device::cpu()});
    CHECK(found == expected);
  }
  for_random_schedules(seed, 2, items, [&](sluice::schedule how) {
    std::vector<Out> found;
    subject.run({given}, {found}, how);
    CHECK(found == expected);

    std::vector<Out> pushed;
    auto live =
        subject.start([&](sluice::chunk<Out> got) { pushed.insert(pushed.end(), got.begin(), got.end()); }, how);
    for (std::size_t done = 0; done < items;) {
      const std::size_t piece = std::min<std::size_t>(items - done, random() % (2 + items / 3));
      live.push(std::span(given).subspan(done * width, piece * width));
      if (random() % 2 == 0) live.flush();
      done += piece;
    }
    live.finish();
    CHECK(pushed == expected);

    if (!splits || on_gpu()) return;
    how.device = sluice::device::several({accelerator(seed), accelerator(seed + 1), accelerator(seed + 2)});
    std::vector<Out> shared;
    subject.run({given}, {shared}, how);
    CHECK(shared == expected);
  });
}

}  // namespace test
