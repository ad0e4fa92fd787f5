// Finds the machine's GPUs, or the reason why there is none.
#include "device/backend.hpp"
#include "device/cuda_status.hpp"

namespace sluice {
namespace detail {
namespace {

std::string count_gpus(int& count) {
  count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaSuccess) return count == 0 ? describe(cudaErrorNoDevice) : "";
  cudaGetLastError();
  count = 0;
  return describe(status);
}

cudaError_t try_gpu(int index) {
  int before = 0;
  cudaError_t status = cudaGetDevice(&before);
  if (status == cudaSuccess) status = cudaSetDevice(index);
  if (status == cudaSuccess) status = probe_architecture();
  if (before != index) cudaSetDevice(before);
  cudaGetLastError();
  return status;
}

}  // namespace

std::string describe(cudaError_t status) {
  std::string said = std::string(cudaGetErrorString(status)) + " (" + cudaGetErrorName(status) + ")";
  switch (status) {
    case cudaErrorInsufficientDriver:
    case cudaErrorStubLibrary:
      return "no NVIDIA driver for CUDA " + std::to_string(CUDART_VERSION / 1000) +
             " was found; install or update the driver, or start the container with its GPUs";
    case cudaErrorNoDevice: return "the driver sees no GPU; check nvidia-smi and CUDA_VISIBLE_DEVICES";
    case cudaErrorInitializationError:
      return said + "; CUDA does not work in a child after fork, so exec, or fork before the first pipeline runs";
    case cudaErrorNoKernelImageForDevice:
    case cudaErrorInvalidDeviceFunction:
    case cudaErrorUnsupportedPtxVersion:
      return said + "; build again with -DCMAKE_CUDA_ARCHITECTURES=native, or update the driver";
    case cudaErrorIllegalAddress:
    case cudaErrorMisalignedAddress:
    case cudaErrorIllegalInstruction:
    case cudaErrorLaunchFailure:
    case cudaErrorAssert:
      return said + "; this process cannot use the GPU again, and compute-sanitizer will name the kernel";
    default: return said;
  }
}

std::string why_no_gpu() {
  int count = 0;
  if (std::string problem = count_gpus(count); !problem.empty()) return problem;
  // Any other fault, such as a fork or a poisoned context, is an error and no reason to fall back in silence.
  const cudaError_t status = try_gpu(0);
  return status == cudaErrorNoKernelImageForDevice || status == cudaErrorUnsupportedPtxVersion ? describe(status) : "";
}

void require_gpu(int index) {
  int count = 0;
  std::string problem = count_gpus(count);
  if (problem.empty() && (index < 0 || index >= count)) {
    problem = "the GPUs of this machine are numbered 0 to " + std::to_string(count - 1);
  } else if (problem.empty()) {
    const cudaError_t status = try_gpu(index);
    if (status == cudaSuccess) return;
    problem = describe(status);
  }
  throw usage_error("cannot use cuda:" + std::to_string(index) + ": " + problem + "; the cpu device works");
}

}  // namespace detail

gpu_list list_gpus() {
  int count = 0;
  gpu_list found{{}, detail::count_gpus(count)};
  for (int index = 0; index < count; ++index) {
    cudaDeviceProp about{};
    detail::check(cudaGetDeviceProperties(&about, index), "describing a GPU");
    const cudaError_t status = detail::try_gpu(index);
    found.gpus.push_back({index, about.name, about.major * 10 + about.minor, about.asyncEngineCount,
                          about.totalGlobalMem, status == cudaSuccess ? "" : detail::describe(status)});
  }
  return found;
}

}  // namespace sluice
