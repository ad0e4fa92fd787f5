#pragma once

#include <string>
#include <vector>

#include "sluice/detail/gpu_code.hpp"

namespace sluice::jit {

/// The kernels of a list in sluice/kernels, which NVRTC compiles when their stage is first set up on a GPU. `header`
/// has the list, and `definitions` stand in the namespace `sluice::detail`. Null in a build without CUDA.
detail::gpu_code kernels_for(const std::string& header, const std::string& definitions, const std::string& list);

/// The mangled name of each of `kernels` on a line, a zero byte, and then machine code for a compute capability such as
/// 90, or PTX for one that NVRTC does not know. It needs no GPU, and keeps the result on the disk. Throws `error` with
/// NVRTC's log.
std::vector<std::byte> compile_kernels(const std::string& source, const std::vector<std::string>& kernels,
                                       int compute_capability);

/// The same for the stage that gives a signal, in its fused form if it has one. Empty if its kernels are not of this
/// kind.
std::vector<std::byte> compile_stage(const detail::wire& result, int compute_capability);

}  // namespace sluice::jit
