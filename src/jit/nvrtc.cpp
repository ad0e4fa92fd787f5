// Compiles a stage's kernels when it is first set up on a GPU, and launches them.
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <fmt/format.h>
#include <nvrtc.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <future>
#include <map>
#include <mutex>
#include <semaphore>
#include <sstream>
#include <thread>

#include "jit/cuda_status.hpp"
#include "jit/kernel_files.hpp"
#include "jit/kernels.hpp"
#include "support/cuda_libraries.hpp"

#define SLUICE_NVRTC(function) SLUICE_CUDA_FUNCTION(nvrtc, nvrtc##function)

namespace sluice::jit {
namespace {

using jit::require;

// The text of include/sluice/kernels, as `header_names`, `header_texts` and `headers_hash`.
#include "kernel_headers.inc"

/// The runtime has the same numbers for the driver's errors.
void require(CUresult status, const char* doing) { require(static_cast<cudaError_t>(status), doing); }

/// A module that is linked to the driver's library could not be imported without a driver.
template <class Function>
Function* from_driver(const char* name) {
  void* address = nullptr;
  require(cudaGetDriverEntryPointByVersion(name, &address, 12000, cudaEnableDefault, nullptr), name);
  return reinterpret_cast<Function*>(address);
}

/// A stage's kernels in the context that is current when they are loaded and destroyed.
class loaded_kernels {
 public:
  loaded_kernels(const std::vector<std::byte>& compiled, unsigned used) {
    const auto* const names = reinterpret_cast<const char*>(compiled.data());
    const std::vector code(compiled.begin() + static_cast<std::ptrdiff_t>(std::strlen(names)) + 1, compiled.end());
    CUmodule loaded = nullptr;
    require(from_driver<decltype(cuModuleLoadData)>("cuModuleLoadData")(&loaded, code.data()), "loading the kernels");
    module_.reset(loaded);
    std::istringstream lines(names);
    for (std::string name; std::getline(lines, name); used &= used - 1) {
      require(from_driver<decltype(cuModuleGetFunction)>("cuModuleGetFunction")(&functions_[std::countr_zero(used)],
                                                                                loaded, name.c_str()),
              "finding a kernel");
    }
  }

  void launch(unsigned kernel, detail::launch_size size, const detail::call& arguments,
              const void* const* parameters) const {
    if (size.needs_allowance()) {
      require(set_attribute_(functions_[kernel], CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                             static_cast<int>(arguments.gpu.shared_bytes)),
              "allowing a kernel its shared memory");
    }
    require(launch_(functions_[kernel], size.blocks, size.block_rows, 1, size.threads, 1, 1, size.shared_bytes,
                    arguments.stream, const_cast<void**>(parameters), nullptr),
            "launching");
  }

 private:
  std::unique_ptr<CUmod_st, decltype(&cuModuleUnload)> module_{nullptr,
                                                               from_driver<decltype(cuModuleUnload)>("cuModuleUnload")};
  decltype(&cuLaunchKernel) launch_ = from_driver<decltype(cuLaunchKernel)>("cuLaunchKernel");
  decltype(&cuFuncSetAttribute) set_attribute_ = from_driver<decltype(cuFuncSetAttribute)>("cuFuncSetAttribute");
  CUfunction functions_[detail::most_kernels] = {};
};

/// Keeps a stage's code for each GPU, and shares the loaded kernels between the slots there.
class run_time_kernels final : public detail::kernel_set, public std::enable_shared_from_this<run_time_kernels> {
 public:
  /// A stage's `begin_setup`.
  struct starter {
    std::shared_ptr<run_time_kernels> kernels;

    void operator()() const {
      const std::lock_guard lock(kernels->mutex_);
      kernels->entry_of_current_gpu();
    }
  };

  run_time_kernels(std::string source, std::string list) : source_(std::move(source)), list_(std::move(list)) {}

  void prepare(detail::stage& to_run, unsigned used) override {
    used_ = used;
    to_run.load_cuda_library = detail::load_cuda_library<detail::cuda_library::nvrtc>;
    to_run.begin_setup = starter{shared_from_this()};
    to_run.setup = [self = shared_from_this()](std::size_t, bool on_gpu) {
      return on_gpu ? self->on_current_gpu() : nullptr;
    };
  }
  void launch(const detail::call& arguments, unsigned kernel, detail::launch_size size,
              std::initializer_list<const void*> parameters) const override {
    static_cast<const loaded_kernels*>(arguments.resource)->launch(kernel, size, arguments, parameters.begin());
  }

  [[nodiscard]] std::vector<std::byte> compile_for(int compute_capability) const {
    std::vector<std::string> names;
    for (unsigned left = used_; left != 0; left &= left - 1) {
      names.push_back(fmt::format("sluice::detail::own_kernels::at<{}>()", std::countr_zero(left)));
    }
    return compile_kernels(fmt::format("{}using own_kernels = {};\n}}\n", source_, list_), names, compute_capability);
  }

 private:
  struct entry {
    std::future<std::vector<std::byte>> compiling;
    std::vector<std::byte> code;
    std::weak_ptr<loaded_kernels> loaded;
  };

  std::shared_ptr<loaded_kernels> on_current_gpu() {
    const std::lock_guard lock(mutex_);
    entry& its = entry_of_current_gpu();
    if (auto shared = its.loaded.lock()) return shared;
    if (its.compiling.valid()) its.code = its.compiling.get();
    auto fresh = std::make_shared<loaded_kernels>(its.code, used_);
    its.loaded = fresh;
    return fresh;
  }

  entry& entry_of_current_gpu() {
    const int gpu = current_gpu();
    entry& its = entries_[gpu];
    if (!its.code.empty() || its.compiling.valid()) return its;
    const auto version = [gpu](cudaDeviceAttr part) {
      int number = 0;
      require(cudaDeviceGetAttribute(&number, part, gpu), "describing the GPU");
      return number;
    };
    its.compiling =
        std::async(std::launch::async, &run_time_kernels::compile_for, this,
                   10 * version(cudaDevAttrComputeCapabilityMajor) + version(cudaDevAttrComputeCapabilityMinor));
    return its;
  }

  std::string source_;
  std::string list_;
  unsigned used_ = 0;
  std::mutex mutex_;  // Guards the entries. They come last, so that a compilation ends before the rest goes.
  std::map<int, entry> entries_;
};

/// The newest that NVRTC knows and that the GPU can run.
int target_for(int compute_capability) {
  int count = 0;
  SLUICE_NVRTC(GetNumSupportedArchs)(&count);
  std::vector<int> known(count);
  SLUICE_NVRTC(GetSupportedArchs)(known.data());
  std::erase_if(known, [&](int each) { return each > compute_capability; });
  return known.empty() ? compute_capability : std::ranges::max(known);
}

/// In a process's first compilation NVRTC's parser handles SIGINT and SIGTERM itself, and exits on them. This one fails
/// before it parses, which shortens that time from over 100 ms to about 0.1.
void spend_first_compilation() {
  nvrtcProgram program = nullptr;
  const char* const unknown_diagnostic = "--diag-error=99999";
  SLUICE_NVRTC(CreateProgram)(&program, "", "empty.cu", 0, nullptr, nullptr);
  SLUICE_NVRTC(CompileProgram)(program, 1, &unknown_diagnostic);
  SLUICE_NVRTC(DestroyProgram)(&program);
}

std::vector<std::byte> compile(const std::string& source, const std::vector<std::string>& kernels,
                               std::span<const char* const> options, bool gives_ptx) {
  static std::counting_semaphore<> cores(std::max(1U, std::thread::hardware_concurrency()));
  static std::once_flag first;
  std::call_once(first, spend_first_compilation);
  cores.acquire();
  const std::unique_ptr<std::counting_semaphore<>, void (*)(std::counting_semaphore<>*)> turn(
      &cores, [](auto* taken) { taken->release(); });
  nvrtcProgram program = nullptr;
  const std::unique_ptr<nvrtcProgram, decltype(&nvrtcDestroyProgram)> on_leaving(&program,
                                                                                 SLUICE_NVRTC(DestroyProgram));
  nvrtcResult status = SLUICE_NVRTC(CreateProgram)(&program, source.c_str(), "stage.cu", std::ssize(header_names),
                                                   header_texts, header_names);
  for (const std::string& each : kernels) SLUICE_NVRTC(AddNameExpression)(program, each.c_str());
  if (status == NVRTC_SUCCESS) {
    status = SLUICE_NVRTC(CompileProgram)(program, static_cast<int>(options.size()), options.data());
  }
  std::size_t size = 0;
  if (status != NVRTC_SUCCESS) {
    SLUICE_NVRTC(GetProgramLogSize)(program, &size);
    std::vector<char> log(size + 1);
    SLUICE_NVRTC(GetProgramLog)(program, log.data());
    throw error(
        fmt::format("NVRTC could not compile a stage: {}\n{}", SLUICE_NVRTC(GetErrorString)(status), log.data()));
  }
  std::string names;
  for (const std::string& each : kernels) {
    const char* mangled = "";
    SLUICE_NVRTC(GetLoweredName)(program, each.c_str(), &mangled);
    names.append(mangled).push_back('\n');
  }
  (gives_ptx ? SLUICE_NVRTC(GetPTXSize) : SLUICE_NVRTC(GetCUBINSize))(program, &size);
  std::vector<std::byte> code(names.size() + 1 + size);
  names.copy(reinterpret_cast<char*>(code.data()), names.size());
  (gives_ptx ? SLUICE_NVRTC(GetPTX) : SLUICE_NVRTC(GetCUBIN))(program,
                                                              reinterpret_cast<char*>(code.data()) + names.size() + 1);
  return code;
}

}  // namespace

std::vector<std::byte> compile_kernels(const std::string& source, const std::vector<std::string>& kernels,
                                       int compute_capability) {
  const int known = target_for(compute_capability);
  const bool gives_ptx = known != compute_capability;
  const std::string target = fmt::format("--gpu-architecture={}_{}", gives_ptx ? "compute" : "sm", known);
  const std::array options{target.c_str(), "--std=c++20", "--device-int128", "--fmad=false",
                           "--device-as-default-execution-space"};
  int major = 0;
  int minor = 0;
  SLUICE_NVRTC(Version)(&major, &minor);
  const std::string key = fmt::format("NVRTC {}.{} {}\n{} {}\n{}", major, minor, fmt::join(options, " "), headers_hash,
                                      fmt::join(kernels, " "), source);
  if (auto kept = read_kernel(key)) return *std::move(kept);
  std::vector<std::byte> code = compile(source, kernels, options, gives_ptx);
  keep_kernel(key, code);
  return code;
}

detail::gpu_code kernels_for(const std::string& header, const std::string& definitions, const std::string& list) {
  return std::make_shared<run_time_kernels>(
      fmt::format("#include \"sluice/kernels/complex.hpp\"\n#include \"sluice/kernels/operations.hpp\"\n"
                  "#include \"sluice/kernels/{}\"\nnamespace sluice::detail {{\n{}",
                  header, definitions),
      list);
}

std::vector<std::byte> compile_stage(const detail::wire& result, int compute_capability) {
  const detail::stage& plain = *result.from->what;
  const auto* const start = (plain.fused ? plain.fused->code : plain).begin_setup.target<run_time_kernels::starter>();
  return start != nullptr ? start->kernels->compile_for(compute_capability) : std::vector<std::byte>();
}

}  // namespace sluice::jit
