// Compiles a map when it is first set up on a GPU, and launches it.
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <fmt/core.h>
#include <nvrtc.h>

#include <algorithm>
#include <array>
#include <map>
#include <mutex>

#include "python/stages/cuda_status.hpp"
#include "python/stages/map.hpp"

namespace sluice::binding {
namespace {

using binding::require;

/// The runtime has the same numbers for the driver's errors.
void require(CUresult status, const char* doing) { require(static_cast<cudaError_t>(status), doing); }

/// A module that is linked to the driver's library could not be imported without a driver.
template <class Function>
Function* from_driver(const char* name) {
  void* address = nullptr;
  require(cudaGetDriverEntryPointByVersion(name, &address, 12000, cudaEnableDefault, nullptr), name);
  return reinterpret_cast<Function*>(address);
}

/// A kernel in the context that is current when it is made and destroyed.
class loaded_kernel {
 public:
  explicit loaded_kernel(const std::vector<char>& code) {
    CUmodule loaded = nullptr;
    require(from_driver<decltype(cuModuleLoadData)>("cuModuleLoadData")(&loaded, code.data()), "loading the kernel");
    module_.reset(loaded);
    require(from_driver<decltype(cuModuleGetFunction)>("cuModuleGetFunction")(&function_, loaded, "map"),
            "finding the kernel");
  }

  void launch(unsigned blocks, const detail::call& arguments) const {
    thread_local std::vector<const void*> parameters;
    parameters.assign({&arguments.in, &arguments.flag});
    for (void* const& buffer : arguments.buffers) parameters.push_back(&buffer);
    require(launch_(function_, blocks, 1, 1, map_kernel::block_threads, 1, 1, 0, arguments.stream,
                    const_cast<void**>(parameters.data()), nullptr),
            "launching");
  }

 private:
  std::unique_ptr<CUmod_st, decltype(&cuModuleUnload)> module_{nullptr,
                                                               from_driver<decltype(cuModuleUnload)>("cuModuleUnload")};
  decltype(&cuLaunchKernel) launch_ = from_driver<decltype(cuLaunchKernel)>("cuLaunchKernel");
  CUfunction function_ = nullptr;
};

/// Keeps one source's code for each GPU, and shares the loaded kernel between the slots there.
class kernel_cache {
 public:
  explicit kernel_cache(std::string source) : source_(std::move(source)) {}

  std::shared_ptr<loaded_kernel> on_current_gpu() {
    int gpu = 0;
    require(cudaGetDevice(&gpu), "asking for the current GPU");
    const std::lock_guard lock(mutex_);
    entry& its = entries_[gpu];
    if (auto shared = its.loaded.lock()) return shared;
    if (its.code.empty()) {
      const auto version = [gpu](cudaDeviceAttr part) {
        int number = 0;
        require(cudaDeviceGetAttribute(&number, part, gpu), "describing the GPU");
        return number;
      };
      its.code = compile_kernel(
          source_, 10 * version(cudaDevAttrComputeCapabilityMajor) + version(cudaDevAttrComputeCapabilityMinor));
    }
    auto fresh = std::make_shared<loaded_kernel>(its.code);
    its.loaded = fresh;
    return fresh;
  }

 private:
  struct entry {
    std::vector<char> code;
    std::weak_ptr<loaded_kernel> loaded;
  };

  std::string source_;
  std::mutex mutex_;  // Guards the entries.
  std::map<int, entry> entries_;
};

}  // namespace

std::vector<char> compile_kernel(const std::string& source, int compute_capability) {
  nvrtcProgram program = nullptr;
  const std::unique_ptr<nvrtcProgram, decltype(&nvrtcDestroyProgram)> on_leaving(&program, nvrtcDestroyProgram);
  const std::string target = fmt::format("--gpu-architecture=sm_{}", compute_capability);
  const std::array options{target.c_str(), "--std=c++17", "--fmad=false", "--device-as-default-execution-space"};
  nvrtcResult status = nvrtcCreateProgram(&program, source.c_str(), "map.cu", 0, nullptr, nullptr);
  if (status == NVRTC_SUCCESS) status = nvrtcCompileProgram(program, options.size(), options.data());
  std::size_t size = 0;
  if (status != NVRTC_SUCCESS) {
    nvrtcGetProgramLogSize(program, &size);
    std::vector<char> log(size + 1);
    nvrtcGetProgramLog(program, log.data());
    throw error(fmt::format("NVRTC could not compile a map: {}\n{}", nvrtcGetErrorString(status), log.data()));
  }
  nvrtcGetCUBINSize(program, &size);
  std::vector<char> code(size);
  nvrtcGetCUBIN(program, code.data());
  return code;
}

void add_kernel(detail::stage& made, map_kernel kernel) {
  made.setup = [cache = std::make_shared<kernel_cache>(std::move(kernel.source))](std::size_t, bool on_gpu) {
    return on_gpu ? cache->on_current_gpu() : nullptr;
  };
  made.cuda = [width = made.outputs.front().dims.count(),
               block_values = map_kernel::block_threads * kernel.thread_values](const detail::call& arguments) {
    const std::size_t blocks = (arguments.in.known.count * width + block_values - 1) / block_values;
    static_cast<const loaded_kernel*>(arguments.resource)->launch(std::clamp<std::size_t>(blocks, 1, 65535), arguments);
  };
  made.launches.raises_flag = true;
}

}  // namespace sluice::binding
