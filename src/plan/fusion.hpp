#pragma once

#include "device/backend.hpp"
#include "plan/graph.hpp"

namespace sluice::detail {

/// How a device runs a vertex.
struct stage_form {
  const stage* code = nullptr;  ///< Its own or its fused form. Null if a later stage does its work.
  std::vector<int> joined;      ///< The vertices whose work it does too, the latest first.
};

/// For each vertex. A stage joins a later one's kernel only if nothing else needs its signal.
std::vector<stage_form> choose_forms(const graph& source, const capabilities& device);

}  // namespace sluice::detail
