#include "work/folds.hpp"

#include "sluice/flow/histogram.hpp"
#include "sluice/flow/keys.hpp"
#include "sluice/flow/records.hpp"
#include "sluice/flow/reduce.hpp"
#include "sluice/flow/window.hpp"

namespace bench {
namespace {

struct positive {
  SLUICE_FN bool operator()(float x) const { return x > 0; }
};

struct plus {
  SLUICE_FN std::uint64_t operator()(std::uint64_t a, std::uint64_t b) const { return a + b; }
};

}  // namespace

float_pipeline<double> sum_of_floats(std::size_t channels, std::size_t frame) {
  const auto x = sluice::input<float>("x", channels);
  const sluice::signal<float> items = frame == 1 ? x : sluice::frames(x, frame);
  return {sluice::inputs(x), sluice::outputs(sluice::reduce(items, sluice::sum<float>{}))};
}

float_pipeline<std::uint64_t> histogram_of_floats(std::size_t bins) {
  const auto x = sluice::input<float>("x");
  return {sluice::inputs(x), sluice::outputs(sluice::histogram(x, bins, -1, 1))};
}

float_pipeline<float> positive_floats() {
  const auto x = sluice::input<float>("x");
  return {sluice::inputs(x), sluice::outputs(sluice::filter(x, positive{}))};
}

key_pipeline counts_of_keys(std::size_t capacity, bool sorted) {
  const auto key = sluice::input<std::uint64_t>("key");
  const sluice::sparse_keys which{capacity};
  return {sluice::inputs(key),
          sluice::outputs(sorted ? sluice::reduce_by_key(key, key, sluice::monoid{std::uint64_t{0}, plus{}}, which)
                                 : sluice::reduce_by_key(key, key, sluice::sum<std::uint64_t>{}, which))};
}

}  // namespace bench
