// Stands in for the CUDA device in a build without the toolkit.
#include <fmt/core.h>

#include "device/backend.hpp"

namespace sluice {

std::string detail::why_no_gpu() {
  return "sluice was built without CUDA; install the CUDA toolkit and configure again to use a GPU";
}

std::string detail::why_no_code_for(int) { return why_no_gpu(); }

int detail::current_gpu() { return 0; }

detail::stream_activity detail::look_at_cuda_stream(cuda_stream) { return stream_activity::idle; }

gpu_list list_gpus() { return {{}, detail::why_no_gpu()}; }

std::shared_ptr<detail::backend> detail::open_cuda(int index) {
  throw usage_error(fmt::format("there is no device cuda:{}: {}; the cpu device works", index, why_no_gpu()));
}

}  // namespace sluice
