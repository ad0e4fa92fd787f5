#pragma once

#include <cuda_runtime_api.h>

#include "device/piece_exchange.hpp"
#include "sluice/device/call.hpp"

namespace sluice::detail {

/// The word after the flag's gets the nanoseconds that the kernel ran for.
void launch_exchange(const piece_exchange& piece, end_flag flag, cudaStream_t stream);

/// Whether this build holds code that the current GPU can run. It loads the exchange kernel.
cudaError_t probe_architecture();
/// As a compute capability: 90 for 9.0.
int oldest_compiled_architecture();

}  // namespace sluice::detail
