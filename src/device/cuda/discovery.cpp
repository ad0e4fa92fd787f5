// Finds the machine's GPUs, or the reason why there is none. Only a GPU that is about to be used gets a context.
#include <fmt/core.h>

#include "device/backend.hpp"
#include "device/cuda/driver.hpp"
#include "device/cuda/exchange.hpp"
#include "device/cuda/status.hpp"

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

cudaError_t try_gpu(int index, CUcontext& primary) {
  const context_scope keep_callers(nullptr);
  cudaError_t status = cudaSetDevice(index);
  if (status == cudaSuccess) status = probe_architecture();
  if (status == cudaSuccess) status = static_cast<cudaError_t>(driver().get_context(&primary));
  cudaGetLastError();
  return status;
}

}  // namespace

std::string describe(cudaError_t status) {
  std::string said = fmt::format("{} ({})", cudaGetErrorString(status), cudaGetErrorName(status));
  switch (status) {
    case cudaErrorInsufficientDriver:
    case cudaErrorStubLibrary:
      return fmt::format(
          "no NVIDIA driver for CUDA {} was found; install or update the driver, or start the container with its GPUs",
          CUDART_VERSION / 1000);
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
  return count_gpus(count);
}

std::string why_no_code_for(int index) {
  // Any other fault, such as a fork or a poisoned context, is an error and no reason to fall back in silence.
  CUcontext primary = nullptr;
  const cudaError_t status = try_gpu(index, primary);
  return status == cudaErrorNoKernelImageForDevice || status == cudaErrorUnsupportedPtxVersion ? describe(status) : "";
}

CUcontext open_primary_context(int index) {
  int count = 0;
  std::string problem = count_gpus(count);
  if (problem.empty() && (index < 0 || index >= count)) {
    problem = fmt::format("the GPUs of this machine are numbered 0 to {}", count - 1);
  } else if (problem.empty()) {
    CUcontext primary = nullptr;
    const cudaError_t status = try_gpu(index, primary);
    if (status == cudaSuccess) return primary;
    problem = describe(status);
  }
  throw usage_error(fmt::format("cannot use cuda:{}: {}; the cpu device works", index, problem));
}

int current_gpu() {
  CUdevice index = 0;
  return driver().get_device != nullptr && driver().get_device(&index) == CUDA_SUCCESS ? index : 0;
}

stream_activity look_at_cuda_stream(cuda_stream stream) {
  const relaxed_capture_scope relaxed;
  // Without a context the thread has no default stream yet, and asking about it would make one on GPU 0.
  CUcontext context = nullptr;
  if (driver().get_context == nullptr || driver().get_context(&context) != CUDA_SUCCESS) return stream_activity::idle;
  if (context == nullptr && stream == nullptr) return stream_activity::idle;
  cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
  const cudaError_t asked = cudaStreamIsCapturing(stream, &capture);
  ignore(asked);
  if (asked == cudaErrorStreamCaptureImplicit || capture != cudaStreamCaptureStatusNone) {
    return stream_activity::capturing;
  }
  return finished(cudaStreamQuery(stream)) ? stream_activity::idle : stream_activity::busy;
}

}  // namespace detail

gpu_list list_gpus() {
  int count = 0;
  gpu_list found{{}, detail::count_gpus(count)};
  for (int index = 0; index < count; ++index) {
    cudaDeviceProp about{};
    detail::check(cudaGetDeviceProperties(&about, index), "describing a GPU");
    const int capability = about.major * 10 + about.minor;
    const bool too_old = capability < detail::oldest_compiled_architecture();
    found.gpus.push_back({index, about.name, capability, about.asyncEngineCount, about.totalGlobalMem,
                          too_old ? detail::describe(cudaErrorNoKernelImageForDevice) : ""});
  }
  return found;
}

}  // namespace sluice
