#pragma once

// CUDA's libraries are loaded when they are first needed, so that a program starts, and runs on the CPU, without them.

#include <atomic>
#include <cstdint>
#include <string>

namespace sluice::detail {

enum class cuda_library : std::uint8_t { nvrtc, cufft, cublas };

/// A host program's own way to find the libraries, which is asked before the system's.
struct cuda_library_finder {
  /// Loads a library such as "cufft", "libcufft.so.12", if it can. It is called without any lock of the loader's.
  void (*load)(const char* name, const std::string& file) = nullptr;
  const char* advice = "install it from the CUDA toolkit, or add its folder to LD_LIBRARY_PATH";
};

/// Must come before the first library is loaded.
void set_cuda_library_finder(cuda_library_finder finder);

/// Loads the library for good, unless that has been done. Returns why it could not, or else nothing.
std::string load_cuda_library(cuda_library library);

/// The same, as a stage's `load_cuda_library`.
template <cuda_library Library>
std::string load_cuda_library() {
  return load_cuda_library(Library);
}

/// Loads the library too. Throws `error` if it or the function is missing.
void* cuda_function_address(cuda_library library, const char* name);

template <class Function>
Function* cuda_function(cuda_library library, const char* name) {
  return reinterpret_cast<Function*>(cuda_function_address(library, name));
}

}  // namespace sluice::detail

/// A pointer to a function of one of the libraries: `SLUICE_CUDA_FUNCTION(cufft, cufftCreate)(&handle)`.
#define SLUICE_CUDA_FUNCTION(library, function) SLUICE_CUDA_SYMBOL(library, function)

// By now the library's own macros have been expanded, as cublasCreate is to cublasCreate_v2. The address is kept
// without a lock, since a finder may wait for Python's.
#define SLUICE_CUDA_SYMBOL(library, symbol)                                                                       \
  [] {                                                                                                            \
    static std::atomic<decltype(&(symbol))> kept;                                                                 \
    if (kept == nullptr) {                                                                                        \
      kept = ::sluice::detail::cuda_function<decltype(symbol)>(::sluice::detail::cuda_library::library, #symbol); \
    }                                                                                                             \
    return kept.load();                                                                                           \
  }()
