#include <stdexcept>

#include "baselines/gpu.hpp"

namespace bench {

std::unique_ptr<gpu_baselines> open_gpu(std::size_t /*bytes*/) { throw std::runtime_error("built without CUDA"); }

}  // namespace bench
