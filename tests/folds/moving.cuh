// The typed forms of the stages that look along the stream, against plain loops, on one device and on several.
#pragma once

#include <doctest/doctest.h>

#include "folds/hash.hpp"
#include "sluice/flow/events.hpp"
#include "sluice/flow/overlap_add.hpp"
#include "sluice/flow/rolling.hpp"
#include "sluice/sluice.hpp"
#include "support/devices.hpp"

TEST_CASE("windows keep the order of their values, and split as shifts, overlap-add and joined selections do") {
  constexpr int items = 3000;
  const test::ints x = test::integers(items, 5);
  const auto at = [&](int index) { return index >= 0 && index < items ? x[index] : 0; };
  const auto in = sluice::input<std::int32_t>("x");
  const sluice::signal<bool> high = sluice::map(test::above{300}, in);
  for (const auto& [history, ahead] : {std::pair{2, 3}, {20, 0}, {0, 99}, {1300, 200}}) {
    test::words windows(items);
    test::ints added(items - 6);
    test::ints rises;
    for (int own = 0; own < items; ++own) {
      for (int each = std::max(own - history, 0); each < std::min(own + ahead + 1, items); ++each) {
        windows[own] = test::hash_step(windows[own], x[each]);
      }
      if (own < std::ssize(added)) added[own] = x[own] * std::min(own / 2 + 1, 4);
      if (x[own] > 300) rises.push_back(at(own + ahead) - x[own]);
    }
    const sluice::window_reach reach{static_cast<std::size_t>(history), static_cast<std::size_t>(ahead)};
    const sluice::pipeline subject(
        sluice::inputs(in),
        sluice::outputs(sluice::rolling(in, reach, test::hash{}), sluice::unframe(sluice::frames(in, 8, 6), 6),
                        sluice::filter(sluice::shift(in, -ahead), high) - sluice::filter(in, high)));
    const auto agrees = [&](const sluice::schedule& how) {
      test::words found_windows;
      test::ints found_added;
      test::ints found_rises;
      subject.run({x}, {found_windows, found_added, found_rises}, how);
      CHECK(found_windows == windows);
      CHECK(found_added == added);
      CHECK(found_rises == rises);
    };
    test::for_random_schedules(history, 3, items, agrees);
    agrees({.device = sluice::device::several({test::accelerator(1), test::accelerator(2)}), .chunk = 401});
  }
}
