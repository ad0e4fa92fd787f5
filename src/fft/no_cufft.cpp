#include "fft/plan.hpp"
#include "sluice/error.hpp"

namespace sluice::fft::detail {

std::shared_ptr<plan> plan_on_gpu(const transform&, std::size_t) {
  throw usage_error("sluice::fft was built without cuFFT, so it runs on the CPU alone");
}

}  // namespace sluice::fft::detail
