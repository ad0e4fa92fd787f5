#include <cublas_v2.h>
#include <fmt/core.h>

#include <map>
#include <mutex>

#include "linalg/blas.hpp"
#include "sluice/error.hpp"
#include "support/cuda_libraries.hpp"

#define SLUICE_CUBLAS(function) SLUICE_CUDA_FUNCTION(cublas, cublas##function)

namespace sluice::detail {
namespace {

void check_cublas(cublasStatus_t status, const char* doing) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  throw error(fmt::format("cuBLAS cannot {}: {}", doing, SLUICE_CUBLAS(GetStatusString)(status)));
}

/// A stage's slots on one GPU share it.
struct cublas_handle {
  cublas_handle() { check_cublas(SLUICE_CUBLAS(Create)(&handle), "start"); }
  cublas_handle(const cublas_handle&) = delete;
  cublas_handle& operator=(const cublas_handle&) = delete;
  ~cublas_handle() { destroy(handle); }

  decltype(&cublasDestroy) destroy = SLUICE_CUBLAS(Destroy);
  cublasHandle_t handle = nullptr;
  std::mutex mutex;  ///< The handle holds a stream and a workspace from when they are set until the call is queued.
};

class cublas_handles {
 public:
  std::shared_ptr<cublas_handle> for_current_gpu() {
    int gpu = 0;
    if (cudaGetDevice(&gpu) != cudaSuccess) throw error("CUDA cannot name the current GPU");
    const std::lock_guard lock(mutex_);
    std::shared_ptr<cublas_handle> shared = by_gpu_[gpu].lock();
    if (!shared) by_gpu_[gpu] = shared = std::make_shared<cublas_handle>();
    return shared;
  }

 private:
  std::mutex mutex_;
  std::map<int, std::weak_ptr<cublas_handle>> by_gpu_;
};

cudaDataType cuda_type_of(element_type type) {
  switch (type) {
    case element_type::f32: return CUDA_R_32F;
    case element_type::f64: return CUDA_R_64F;
    case element_type::cf32: return CUDA_C_32F;
    default: return CUDA_C_64F;
  }
}

}  // namespace

void use_cublas(stage& calling, const entry& on_gpu) {
  calling.cuda = on_gpu;
  calling.load_cuda_library = load_cuda_library<cuda_library::cublas>;
  calling.setup = [handles = std::make_shared<cublas_handles>()](std::size_t, bool is_gpu) {
    return is_gpu ? handles->for_current_gpu() : nullptr;
  };
}

void multiply_on_gpu(const call& arguments, const matrix_product& what, const product_batch& batch,
                     std::size_t workspace_bytes) {
  // A real number is the first half of the complex one.
  static constexpr cuComplex float_one{1, 0};
  static constexpr cuDoubleComplex double_one{1, 0};
  static constexpr cuDoubleComplex zero{0, 0};
  const bool is_float = component_of(what.type) == element_type::f32;
  const cudaDataType type = cuda_type_of(what.type);
  const auto operation = [](const matrix_operand& side) { return side.is_transposed ? CUBLAS_OP_T : CUBLAS_OP_N; };
  const auto wide = [](std::size_t size) { return static_cast<std::int64_t>(size); };

  auto& shared = *static_cast<cublas_handle*>(arguments.resource);
  const std::lock_guard lock(shared.mutex);
  check_cublas(SLUICE_CUBLAS(SetStream)(shared.handle, arguments.stream), "take the chunk's stream");
  check_cublas(SLUICE_CUBLAS(SetWorkspace)(shared.handle, arguments.scratch, workspace_bytes),
               "take the chunk's workspace");
  const void* const one = is_float ? static_cast<const void*>(&float_one) : &double_one;
  const cublasComputeType_t precision = is_float ? CUBLAS_COMPUTE_32F : CUBLAS_COMPUTE_64F;  // These never use TF32.
  // It reads C order as the transposed matrices, so the sides change places.
  if (batch.count == 1) {
    return check_cublas(
        SLUICE_CUBLAS(GemmEx_64)(shared.handle, operation(what.right), operation(what.left), wide(what.columns),
                                 wide(what.rows), wide(what.depth), one, what.right.values, type,
                                 wide(what.right.row_step), what.left.values, type, wide(what.left.row_step), &zero,
                                 what.out, type, wide(what.out_row_step), precision, CUBLAS_GEMM_DEFAULT),
        "multiply the matrices");
  }
  check_cublas(SLUICE_CUBLAS(GemmStridedBatchedEx_64)(
                   shared.handle, operation(what.right), operation(what.left), wide(what.columns), wide(what.rows),
                   wide(what.depth), one, what.right.values, type, wide(what.right.row_step), wide(batch.right_step),
                   what.left.values, type, wide(what.left.row_step), wide(batch.left_step), &zero, what.out, type,
                   wide(what.out_row_step), wide(batch.out_step), wide(batch.count), precision, CUBLAS_GEMM_DEFAULT),
               "multiply the matrices");
}

}  // namespace sluice::detail
