#include "sluice/flow/arithmetic.hpp"
#include "sluice/flow/reduce.hpp"
#include "work/pipelines.hpp"

namespace bench {

float_pipeline<float> replay_pipeline() {
  const auto inner = sluice::input<float>("inner");
  const float_pipeline<float> twice{sluice::inputs(inner), sluice::outputs(inner * 2)};
  const auto values = sluice::input<float>("values");
  return {sluice::inputs(values), sluice::outputs(twice(values) + 100)};
}

float_pipeline<float> running_sum_pipeline() {
  const auto values = sluice::input<float>("values");
  return {sluice::inputs(values), sluice::outputs(sluice::scan(values, sluice::sum<float, float>{}))};
}

}  // namespace bench
