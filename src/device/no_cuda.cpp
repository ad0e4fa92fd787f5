// Stands in for the CUDA device in a build without the toolkit.
#include "device/backend.hpp"

namespace sluice {

std::string detail::why_no_gpu() {
  return "sluice was built without CUDA; install the CUDA toolkit and configure again to use a GPU";
}

gpu_list list_gpus() { return {{}, detail::why_no_gpu()}; }

std::shared_ptr<detail::backend> detail::open_cuda(int index) {
  throw usage_error("there is no device cuda:" + std::to_string(index) + ": " + why_no_gpu() +
                    "; the cpu device works");
}

}  // namespace sluice
