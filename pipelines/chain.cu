// A + B -> C, C + D -> Result.
#include "chain.hpp"

#include "sluice/sluice.hpp"

namespace sluice::ready {

chain_pipeline fused_chain() {
  const auto a = input<float>("A");
  const auto b = input<float>("B");
  const auto d = input<float>("D");
  const auto c = a + b;  // An expression, so it fuses with the next line and C never reaches memory.
  return {inputs(a, b, d), outputs(stage("Result", c + d))};
}

chain_pipeline four_stage_chain() {
  const auto a = input<float>("A");
  const auto b = input<float>("B");
  const auto d = input<float>("D");
  const auto c = stage("C", a + b);  // A kernel of its own, with C in device memory.
  return {inputs(a, b, d), outputs(stage("Result", c + d))};
}

}  // namespace sluice::ready
