#pragma once

// CuPy and PyTorch keep plans and work areas for each thread, or for each pair of a thread and a stream, and never
// free them. So Python stages run on a few threads of the process, each of which only ever uses one stream.

#include <functional>
#include <span>

#include "sluice/device/call.hpp"

namespace sluice::binding {

/// Calls `work(stream)` on such a thread, for the current GPU, and waits for it. What it enqueues takes its place in
/// `ordered_in`, after all of `cleared` has been set to zeros. Stages are numbered in turn.
void call_on_gpu_thread(unsigned stage_number, cuda_stream ordered_in, std::span<const std::span<std::byte>> cleared,
                        const std::function<void(cuda_stream)>& work);

/// Makes `later` wait for the work that is in `earlier` now.
void order_streams(int gpu, cuda_stream earlier, cuda_stream later);

}  // namespace sluice::binding
