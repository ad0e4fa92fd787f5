#include "linalg/moments.hpp"
#include "sluice/error.hpp"

namespace sluice::detail {

void use_cublas(stage&, const entry&) {}

void multiply_on_gpu(const call&, const matrix_product&, const product_batch&, std::size_t) {
  throw error("sluice was built without CUDA");
}

std::size_t covariance_gpu_bytes(std::size_t, std::size_t) { return 0; }

entry covariance_on_gpu(const covariance_form&) { return {}; }

}  // namespace sluice::detail
