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

/// Makes a GPU current for a scope, and then gives the thread its own back.
class device_scope {
 public:
  explicit device_scope(int index) : index_(index) {
    check(cudaGetDevice(&before_), "asking for the current GPU");
    if (before_ != index_) check(cudaSetDevice(index_), "selecting a GPU");
  }
  device_scope(const device_scope&) = delete;
  device_scope& operator=(const device_scope&) = delete;
  ~device_scope() {
    if (before_ != index_) cudaSetDevice(before_);
  }

 private:
  int index_;
  int before_ = 0;
};

/// Whether this build holds code that the current GPU can run.
cudaError_t probe_architecture();

/// Throws `usage_error` unless this GPU exists and can be used.
void require_gpu(int index);

}  // namespace sluice::detail
