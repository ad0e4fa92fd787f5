#include "jit/kernels.hpp"
#include "sluice/error.hpp"

namespace sluice::jit {

detail::gpu_code kernels_for(const std::string&, const std::string&, const std::string&) { return nullptr; }

std::vector<std::byte> compile_kernels(const std::string&, const std::vector<std::string>&, int) {
  throw error("sluice was built without CUDA");
}

std::vector<std::byte> compile_stage(const detail::wire&, int) { return {}; }

}  // namespace sluice::jit
