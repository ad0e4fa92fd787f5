// A plan is for a full chunk, since planning allocates and so cannot wait until a chunk's length is known.
#include <cufft.h>

#include <string>
#include <type_traits>

#include "fft/plan.hpp"
#include "sluice/error.hpp"

namespace sluice::fft::detail {
namespace {

constexpr unsigned block_threads = 256;

unsigned blocks_for(std::size_t count) { return static_cast<unsigned>((count + block_threads - 1) / block_threads); }

__device__ std::size_t thread_index() { return std::size_t{blockIdx.x} * block_threads + threadIdx.x; }

template <class Real>
__global__ void scale_kernel(Real* values, std::size_t count, Real factor) {
  if (const std::size_t index = thread_index(); index < count) values[index] *= factor;
}

/// Copies half spectra without the imaginary parts that a real signal cannot have: NumPy ignores those, but cuFFT
/// leaves its result undefined.
template <class Real>
__global__ void hermitian_kernel(const Real* from, Real* to, std::size_t bin_count, std::size_t length) {
  const std::size_t index = thread_index();
  if (index >= bin_count) return;
  const std::size_t bin = index % (length / 2 + 1);
  to[2 * index] = from[2 * index];
  to[2 * index + 1] = bin == 0 || 2 * bin == length ? 0 : from[2 * index + 1];
}

void check(cufftResult status, const char* doing) {
  if (status == CUFFT_SUCCESS) return;
  throw error(std::string("cuFFT cannot ") + doing + ": " +
              (status == CUFFT_ALLOC_FAILED ? "it is out of device memory; give a smaller chunk or fewer slots"
                                            : "status " + std::to_string(status)));
}

class cufft_handle {
 public:
  cufft_handle() { check(cufftCreate(&value_), "start"); }
  cufft_handle(const cufft_handle&) = delete;
  cufft_handle& operator=(const cufft_handle&) = delete;
  ~cufft_handle() { cufftDestroy(value_); }

  [[nodiscard]] cufftHandle get() const { return value_; }

 private:
  cufftHandle value_ = 0;
};

template <class Real>
class gpu_plan final : public plan {
 public:
  gpu_plan(const transform& what, std::size_t most_rows) : what_(what), most_rows_(most_rows) {
    auto length = static_cast<long long>(what.length);
    std::size_t work_bytes = 0;
    check(cufftMakePlanMany64(handle_.get(), 1, &length, nullptr, 1, 0, nullptr, 1, 0, type(),
                              static_cast<long long>(most_rows), &work_bytes),
          "plan the transform");
  }

  void run(const batch& work) override {
    auto* input = const_cast<std::byte*>(work.input);
    if (what_.kind == kind::inverse_real) {
      const std::size_t count = work.rows * what_.bins();
      hermitian_kernel<<<blocks_for(count), block_threads, 0, work.stream>>>(reals(input), reals(work.scratch), count,
                                                                             what_.length);
      input = work.scratch;
    }
    clear_unused_rows(input, work);
    check(cufftSetStream(handle_.get(), work.stream), "take the chunk's stream");
    check(execute(input, work.output), "run the transform");
    if (!what_.is_inverse()) return;
    const std::size_t count = work.rows * what_.output_bytes() / sizeof(Real);
    scale_kernel<<<blocks_for(count), block_threads, 0, work.stream>>>(reals(work.output), count,
                                                                       Real{1} / static_cast<Real>(what_.length));
  }

 private:
  static constexpr bool single = std::is_same_v<Real, float>;

  static Real* reals(std::byte* rows) { return reinterpret_cast<Real*>(rows); }
  static auto* pairs(std::byte* rows) {
    return reinterpret_cast<std::conditional_t<single, cufftComplex, cufftDoubleComplex>*>(rows);
  }

  [[nodiscard]] cufftType type() const {
    switch (what_.kind) {
      case kind::forward_real: return single ? CUFFT_R2C : CUFFT_D2Z;
      case kind::inverse_real: return single ? CUFFT_C2R : CUFFT_Z2D;
      default: return single ? CUFFT_C2C : CUFFT_Z2Z;
    }
  }

  /// cuFFT may transform two real rows as one complex row, and then what is left in an unused one would leak.
  void clear_unused_rows(std::byte* input, const batch& work) const {
    if (work.rows == most_rows_) return;
    const cudaError_t status = cudaMemsetAsync(input + work.rows * what_.input_bytes(), 0,
                                               (most_rows_ - work.rows) * what_.input_bytes(), work.stream);
    if (status != cudaSuccess) throw error(std::string("cannot pad a short chunk: ") + cudaGetErrorString(status));
  }

  cufftResult execute(std::byte* from, std::byte* to) const {
    const cufftHandle handle = handle_.get();
    const int direction = what_.is_inverse() ? CUFFT_INVERSE : CUFFT_FORWARD;
    if constexpr (single) {
      if (!what_.is_real()) return cufftExecC2C(handle, pairs(from), pairs(to), direction);
      return what_.is_inverse() ? cufftExecC2R(handle, pairs(from), reals(to))
                                : cufftExecR2C(handle, reals(from), pairs(to));
    } else {
      if (!what_.is_real()) return cufftExecZ2Z(handle, pairs(from), pairs(to), direction);
      return what_.is_inverse() ? cufftExecZ2D(handle, pairs(from), reals(to))
                                : cufftExecD2Z(handle, reals(from), pairs(to));
    }
  }

  transform what_;
  std::size_t most_rows_;
  cufft_handle handle_;  // It owns its work area.
};

}  // namespace

std::shared_ptr<plan> plan_on_gpu(const transform& what, std::size_t most_rows) {
  if (what.real_bytes == sizeof(float)) return std::make_shared<gpu_plan<float>>(what, most_rows);
  return std::make_shared<gpu_plan<double>>(what, most_rows);
}

}  // namespace sluice::fft::detail
