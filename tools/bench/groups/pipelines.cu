#include "groups/pipelines.hpp"
#include "sluice/flow/arithmetic.hpp"

namespace bench {

float_pipeline replay_pipeline() {
  const auto inner = sluice::input<float>("inner");
  const float_pipeline twice{sluice::inputs(inner), sluice::outputs(inner * 2)};
  const auto values = sluice::input<float>("values");
  return {sluice::inputs(values), sluice::outputs(twice(values) + 100)};
}

}  // namespace bench
