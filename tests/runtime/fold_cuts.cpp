// How the private launcher of folds cuts a chunk for a GPU.
#include <doctest/doctest.h>

#include <algorithm>
#include <random>

#include "stages/gpu_fold.hpp"

TEST_CASE("the GPU's cut of a fold fits its scratch memory, which stays small for wide items") {
  using sluice::detail::fold_family;
  using sluice::detail::fold_matrix;
  std::mt19937_64 random(1);
  const auto any_size = [&](unsigned bits) { return 1 + random() % (std::size_t{1} << random() % bits); };
  for (int round = 0; round < 100'000; ++round) {
    fold_matrix largest{.items = {{0, any_size(24)}}, .columns = any_size(20)};
    if (round % 3 != 0) largest.group_rows = any_size(20);
    if (round % 3 == 2)
      largest = {largest.items, largest.columns, largest.group_rows * any_size(4), largest.group_rows, 0, false};
    fold_matrix ragged = largest;
    ragged.items.known.count = round % 2 == 0 ? largest.items.known.count : random() % largest.items.known.count;
    if (round % 3 == 1) ragged.lead_in = random() % ragged.group_rows;
    const fold_family family = round % 5 == 0 ? fold_family{sluice::detail::scan_kernels}
                                              : fold_family{sluice::detail::reduction_kernels, 1U << random() % 4};
    const auto cut = family.cut(ragged);
    const std::size_t cells = std::max<std::size_t>(ragged.groups(ragged.most_rows()), 1) * ragged.columns * cut.parts;
    const bool stores_totals = cut.team == sluice::detail::fold_team::block || cut.parts > 1;
    if (stores_totals && cells > family.most_stored_totals(largest)) FAIL("round ", round);
  }
  CHECK(fold_family{sluice::detail::scan_kernels}.most_stored_totals(
            {.items = {{0, 1000}}, .columns = std::size_t{64} << 18U}) == 0);
}
