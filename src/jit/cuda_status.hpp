#pragma once

#include <cuda_runtime_api.h>
#include <fmt/core.h>

#include "sluice/error.hpp"

namespace sluice::jit {

inline void require(cudaError_t status, const char* doing) {
  if (status != cudaSuccess) throw error(fmt::format("{}: {}", doing, cudaGetErrorString(status)));
}

inline int current_gpu() {
  int gpu = 0;
  require(cudaGetDevice(&gpu), "asking for the current GPU");
  return gpu;
}

}  // namespace sluice::jit
