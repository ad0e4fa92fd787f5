#include "sluice/flow/arithmetic.hpp"
#include "sluice/flow/pipeline.hpp"
#include "sluice/flow/reduce.hpp"
#include "sluice/flow/window.hpp"
#include "work/maps.hpp"

namespace bench {
namespace {

struct greatest {
  SLUICE_FN float operator()(sluice::recent<float> last) const {
    float most = last[0];
    for (std::size_t k = 1; k < last.size(); ++k) most = last[k] > most ? last[k] : most;
    return most;
  }
};

struct box_of_change {
  SLUICE_FN box operator()(std::uint8_t level, float background, int row, int column) const {
    return std::fabs(level - background) > least_change ? box{row, column, row, column} : box{};
  }
};

}  // namespace

sluice::any_pipeline moving_part(std::size_t rows, std::size_t columns) {
  const auto x = sluice::input<std::uint8_t>("frames", sluice::dims{rows, columns});
  const auto background = scan(sluice::cast<float>(x), sluice::one_pole<float>{background_gain, 1 - background_gain});
  const sluice::monoid joined{box{}, box_around_both{}};
  const auto of_rows =
      reduce_axis(map(box_of_change{}, x, background, sluice::at::channel, sluice::at::bin), 1, joined);
  return sluice::pipeline(sluice::inputs(x), sluice::outputs(reduce_axis(of_rows, 0, joined)));
}

sluice::any_pipeline squashing() {
  const auto x = sluice::input<float>("x");
  return sluice::pipeline(sluice::inputs(x), sluice::outputs(sluice::map(squash{}, x)));
}

sluice::any_pipeline brightening() {
  const auto x = sluice::input<std::uint8_t>("x");
  return sluice::pipeline(sluice::inputs(x), sluice::outputs(sluice::map(brighten{}, x)));
}

sluice::any_pipeline greatest_of_last(std::size_t size) {
  const auto x = sluice::input<float>("x");
  return sluice::pipeline(sluice::inputs(x), sluice::outputs(sluice::window(size, greatest{}, x)));
}

}  // namespace bench
