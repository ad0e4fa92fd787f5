#pragma once

#include "sluice/plan/stage.hpp"

namespace sluice::fft::detail {

using sluice::detail::call;
using sluice::detail::stage;

/// What a stage does on one kind of device. Sizes are for a chunk of at most so many input items.
struct device_code {
  sluice::detail::entry run;  ///< Empty if this build has no code for the device.
  std::function<std::shared_ptr<void>(std::size_t items)> setup;
  std::function<std::size_t(std::size_t items)> scratch_bytes;
  std::string (*load_cuda_library)() = nullptr;
};

/// Replaces the stage's code for the GPU or for the CPU, and keeps the other.
void set_code(stage& of, bool for_gpu, const device_code& code);

/// The size of a part of the scratch memory, such that the next part is aligned for any library.
constexpr std::size_t aligned_bytes(std::size_t bytes) { return (bytes + 255) / 256 * 256; }

}  // namespace sluice::fft::detail
