// Compiles a map when it is first set up on a GPU, and launches it.
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <fmt/format.h>
#include <nvrtc.h>

#include <algorithm>
#include <array>
#include <future>
#include <map>
#include <mutex>
#include <semaphore>
#include <thread>

#include "python/stages/cuda_status.hpp"
#include "python/stages/kernel_files.hpp"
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
  explicit loaded_kernel(const std::vector<std::byte>& code) {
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

  void begin_compiling() {
    const std::lock_guard lock(mutex_);
    entry_of_current_gpu();
  }

  std::shared_ptr<loaded_kernel> on_current_gpu() {
    const std::lock_guard lock(mutex_);
    entry& its = entry_of_current_gpu();
    if (auto shared = its.loaded.lock()) return shared;
    if (its.compiling.valid()) its.code = its.compiling.get();
    auto fresh = std::make_shared<loaded_kernel>(its.code);
    its.loaded = fresh;
    return fresh;
  }

 private:
  struct entry {
    std::future<std::vector<std::byte>> compiling;
    std::vector<std::byte> code;
    std::weak_ptr<loaded_kernel> loaded;
  };

  entry& entry_of_current_gpu() {
    int gpu = 0;
    require(cudaGetDevice(&gpu), "asking for the current GPU");
    entry& its = entries_[gpu];
    if (!its.code.empty() || its.compiling.valid()) return its;
    const auto version = [gpu](cudaDeviceAttr part) {
      int number = 0;
      require(cudaDeviceGetAttribute(&number, part, gpu), "describing the GPU");
      return number;
    };
    its.compiling =
        std::async(std::launch::async, compile_kernel, source_,
                   10 * version(cudaDevAttrComputeCapabilityMajor) + version(cudaDevAttrComputeCapabilityMinor));
    return its;
  }

  std::string source_;
  std::mutex mutex_;  // Guards the entries.
  std::map<int, entry> entries_;
};

/// The newest that NVRTC knows and that the GPU can run.
int target_for(int compute_capability) {
  int count = 0;
  nvrtcGetNumSupportedArchs(&count);
  std::vector<int> known(count);
  nvrtcGetSupportedArchs(known.data());
  std::erase_if(known, [&](int each) { return each > compute_capability; });
  return known.empty() ? compute_capability : std::ranges::max(known);
}

std::vector<std::byte> compile(const std::string& source, std::span<const char* const> options, bool gives_ptx) {
  static std::counting_semaphore<> cores(std::max(1U, std::thread::hardware_concurrency()));
  cores.acquire();
  const std::unique_ptr<std::counting_semaphore<>, void (*)(std::counting_semaphore<>*)> turn(
      &cores, [](auto* taken) { taken->release(); });
  nvrtcProgram program = nullptr;
  const std::unique_ptr<nvrtcProgram, decltype(&nvrtcDestroyProgram)> on_leaving(&program, nvrtcDestroyProgram);
  nvrtcResult status = nvrtcCreateProgram(&program, source.c_str(), "map.cu", 0, nullptr, nullptr);
  if (status == NVRTC_SUCCESS) status = nvrtcCompileProgram(program, static_cast<int>(options.size()), options.data());
  std::size_t size = 0;
  if (status != NVRTC_SUCCESS) {
    nvrtcGetProgramLogSize(program, &size);
    std::vector<char> log(size + 1);
    nvrtcGetProgramLog(program, log.data());
    throw error(fmt::format("NVRTC could not compile a map: {}\n{}", nvrtcGetErrorString(status), log.data()));
  }
  (gives_ptx ? nvrtcGetPTXSize : nvrtcGetCUBINSize)(program, &size);
  std::vector<std::byte> code(size);
  (gives_ptx ? nvrtcGetPTX : nvrtcGetCUBIN)(program, reinterpret_cast<char*>(code.data()));
  return code;
}

}  // namespace

std::vector<std::byte> compile_kernel(const std::string& source, int compute_capability) {
  const int known = target_for(compute_capability);
  const bool gives_ptx = known != compute_capability;
  const std::string target = fmt::format("--gpu-architecture={}_{}", gives_ptx ? "compute" : "sm", known);
  const std::array options{target.c_str(), "--std=c++17", "--fmad=false", "--device-as-default-execution-space"};
  int major = 0;
  int minor = 0;
  nvrtcVersion(&major, &minor);
  const std::string key = fmt::format("NVRTC {}.{} {}\n{}", major, minor, fmt::join(options, " "), source);
  if (auto kept = read_kernel(key)) return *std::move(kept);
  std::vector<std::byte> code = compile(source, options, gives_ptx);
  keep_kernel(key, code);
  return code;
}

void add_kernel(detail::stage& made, map_kernel kernel) {
  const auto cache = std::make_shared<kernel_cache>(std::move(kernel.source));
  made.begin_setup = [cache] { cache->begin_compiling(); };
  made.setup = [cache](std::size_t, bool on_gpu) { return on_gpu ? cache->on_current_gpu() : nullptr; };
  made.cuda = [width = made.outputs.front().dims.count(),
               block_values = map_kernel::block_threads * kernel.thread_values](const detail::call& arguments) {
    const std::size_t blocks = (arguments.in.known.count * width + block_values - 1) / block_values;
    static_cast<const loaded_kernel*>(arguments.resource)->launch(std::clamp<std::size_t>(blocks, 1, 65535), arguments);
  };
  made.launches.raises_flag = true;
}

}  // namespace sluice::binding
