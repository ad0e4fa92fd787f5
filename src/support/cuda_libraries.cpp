#include "support/cuda_libraries.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include <array>

#include "sluice/error.hpp"

namespace sluice::detail {
namespace {

struct known_library {
  const char* name;
  const char* title;
  int major_version;
  std::atomic<void*> handle = nullptr;
};

constinit std::array<known_library, 3> known_libraries{{{"nvrtc", "NVRTC", SLUICE_CUDA_MAJOR},
                                                        {"cufft", "cuFFT", SLUICE_CUDA_MAJOR - 1},
                                                        {"cublas", "cuBLAS", SLUICE_CUDA_MAJOR}}};
constinit cuda_library_finder library_finder;

known_library& about(cuda_library library) { return known_libraries.at(static_cast<std::size_t>(library)); }

}  // namespace

void set_cuda_library_finder(cuda_library_finder finder) { library_finder = finder; }

std::string load_cuda_library(cuda_library library) {
  known_library& wanted = about(library);
  if (wanted.handle != nullptr) return "";
  const std::string file = fmt::format("lib{}.so.{}", wanted.name, wanted.major_version);
  if (library_finder.load != nullptr) library_finder.load(wanted.name, file);
  void* handle = dlopen(file.c_str(), RTLD_NOW);
  // The toolkit that sluice was built with is seldom on the loader's path.
  if (handle == nullptr) handle = dlopen((SLUICE_CUDA_LIBRARY_FOLDER "/" + file).c_str(), RTLD_NOW);
  if (handle == nullptr) return fmt::format("{} ({}) cannot be loaded; {}", wanted.title, file, library_finder.advice);
  void* none = nullptr;
  wanted.handle.compare_exchange_strong(none, handle);
  return "";
}

void* cuda_function_address(cuda_library library, const char* name) {
  if (const std::string problem = load_cuda_library(library); !problem.empty()) throw error(problem);
  void* const address = dlsym(about(library).handle, name);
  if (address == nullptr) throw error(fmt::format("this {} is too old: it lacks {}", about(library).title, name));
  return address;
}

}  // namespace sluice::detail
