#include "folds/chain.hpp"

#include <doctest/doctest.h>

TEST_CASE("the GPU's steps find the records that a plain loop does, in tiles of a few bytes") {
  for (std::uint64_t seed = 0; seed < 300; ++seed) {
    INFO("seed ", seed);
    const auto [form, all] = test::random_records(seed, 1500);
    CHECK(test::chains_agree(form, all, seed % 3 == 0 ? all.size() + 1 : seed * 31 % 400 + 1));
  }
}
