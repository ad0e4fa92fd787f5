#include "python/stages/gpu_threads.hpp"
#include "sluice/error.hpp"

namespace sluice::binding {

constexpr const char* no_cuda = "sluice was built without CUDA";

void call_on_gpu_thread(unsigned, cuda_stream, std::span<const std::span<std::byte>>,
                        const std::function<void(cuda_stream)>&) {
  throw error(no_cuda);
}

void order_streams(int, cuda_stream, cuda_stream) { throw error(no_cuda); }

}  // namespace sluice::binding
