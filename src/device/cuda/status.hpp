#pragma once

#include <cuda_runtime_api.h>

#include <string>
#include <string_view>

#include "sluice/error.hpp"

namespace sluice::detail {

/// CUDA's words for a status, and what to do about those that users can mend.
std::string describe(cudaError_t status);

/// Throws for a failure, after clearing it so that it is not blamed on the application's next call.
inline void check(cudaError_t status, std::string_view doing) {
  if (status == cudaSuccess) [[likely]] {
    return;
  }
  cudaGetLastError();
  throw error(std::string(doing) + ": " + describe(status));
}

/// For calls whose failure nobody can act on.
inline void ignore(cudaError_t status) noexcept {
  if (status != cudaSuccess) cudaGetLastError();
}

/// Reads the answer to a query.
inline bool finished(cudaError_t status) {
  if (status == cudaErrorNotReady) return false;
  check(status, "running on the GPU");
  return true;
}

}  // namespace sluice::detail
