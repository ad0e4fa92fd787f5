#pragma once

#include <cuda_runtime_api.h>
#include <fmt/core.h>

#include "sluice/error.hpp"

namespace sluice::binding {

inline void require(cudaError_t status, const char* doing) {
  if (status != cudaSuccess) throw error(fmt::format("{}: {}", doing, cudaGetErrorString(status)));
}

}  // namespace sluice::binding
