#include "trend.hpp"

#include <doctest/doctest.h>

#include <vector>

namespace {

using soak::speeds;

template <class F>
auto series(F value_at) {
  std::vector<decltype(value_at(0))> samples(40);
  for (int index = 0; index < 40; ++index) samples[index] = value_at(index);
  return samples;
}

}  // namespace

TEST_CASE("a steady rise is growth, even under peaks") {
  CHECK(soak::grows(series([](int at) { return 100.0 + at; }), 5));
  CHECK(soak::grows(series([](int at) { return 100.0 + at + (at % 3 == 0 ? 1000 : 0); }), 5));
  CHECK(!soak::grows(series([](int at) { return 100.0 + at; }), 15));
}

TEST_CASE("warming up, a single step and ever higher peaks are not growth") {
  CHECK(!soak::grows(series([](int at) { return 100.0 * std::min(at, 12); }), 5));
  for (int step = 0; step < 40; ++step) CHECK(!soak::grows(series([&](int at) { return at < step ? 0 : 1e9; }), 0));
  CHECK(!soak::grows(series([](int at) { return at % 4 == 0 ? 0 : 100.0 * at; }), 0));
}

TEST_CASE("lasting loss of throughput or latency is decay") {
  const auto slower = series([](int at) { return speeds{at < 25 ? 9e9 : 3e9, 1e-4, 5e9}; });
  CHECK(soak::decay_in(slower) == "the chain's best throughput fell from 9 to 3 GB/s");
  const auto later = series([](int at) { return speeds{9e9, at < 25 ? 1e-4 : 5e-3, 5e9}; });
  CHECK(soak::decay_in(later) == "the best latency rose from 0.1 to 5 ms");
}

TEST_CASE("a machine that gets busy is not decay") {
  CHECK(
      soak::decay_in(series([](int at) { return at < 25 ? speeds{9e9, 1e-3, 5e9} : speeds{9e8, 1e-2, 5e8}; })).empty());
  CHECK(soak::decay_in(series([](int at) {
          return at % 7 == 0 ? speeds{9e9, 1e-4, 5e9} : speeds{9e9 / at, 1e-2 * at, 5e9};
        })).empty());
}
