#include <stdexcept>

#include "baselines/gpu.hpp"
#include "baselines/staging.hpp"

namespace bench {

std::unique_ptr<gpu_baselines> open_gpu(std::size_t /*bytes*/) { throw std::runtime_error("built without CUDA"); }
std::unique_ptr<staging_by_hand> open_staging(unsigned /*threads*/) { throw std::runtime_error("built without CUDA"); }

}  // namespace bench
