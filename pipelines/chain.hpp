#pragma once

#include "sluice/flow/pipeline.hpp"

namespace sluice::ready {

using chain_pipeline = pipeline<in<float, float, float>, out<float>>;

/// Result = (A + B) + D on floats, as one kernel.
chain_pipeline fused_chain();
/// The same in four stages: upload, compute C, compute Result, download. It gives the same bits.
chain_pipeline four_stage_chain();

}  // namespace sluice::ready
