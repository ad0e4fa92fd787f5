#include "fft/device_code.hpp"

namespace sluice::fft::detail {
namespace {

template <class Result>
void replace(std::function<Result(std::size_t, bool)>& both, bool for_gpu, std::function<Result(std::size_t)> one) {
  both = [other = both, for_gpu, one = std::move(one)](std::size_t items, bool on_gpu) {
    if (on_gpu == for_gpu) return one ? one(items) : Result{};
    return other ? other(items, on_gpu) : Result{};
  };
}

}  // namespace

void set_code(stage& of, bool for_gpu, const device_code& code) {
  (for_gpu ? of.cuda : of.cpu) = code.run;
  if (for_gpu) of.load_cuda_library = code.load_cuda_library;
  replace(of.setup, for_gpu, code.setup);
  replace(of.scratch_bytes, for_gpu, code.scratch_bytes);
}

}  // namespace sluice::fft::detail
