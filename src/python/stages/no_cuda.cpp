#include "python/stages/gpu_threads.hpp"
#include "python/stages/map.hpp"
#include "sluice/error.hpp"

namespace sluice::binding {

constexpr const char* no_cuda = "sluice was built without CUDA";

std::vector<std::byte> compile_kernel(const std::string&, int) { throw error(no_cuda); }

void add_kernel(detail::stage&, map_kernel) {}  // NOLINT(performance-unnecessary-value-param)

void call_on_gpu_thread(unsigned, cuda_stream, std::span<std::byte>, const std::function<void(cuda_stream)>&) {
  throw error(no_cuda);
}

void order_streams(int, cuda_stream, cuda_stream) { throw error(no_cuda); }

}  // namespace sluice::binding
