#include "sluice/flow/pipeline.hpp"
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

}  // namespace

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
