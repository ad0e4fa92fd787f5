#pragma once

// Runs a functor for each of its cells, on either device. It has `count()`, which a GPU may know alone, and
// `operator()(cell)`.

#include "sluice/detail/cpu_loops.hpp"
#include "sluice/detail/gpu_code.hpp"
#include "sluice/kernels/tuning.hpp"

namespace sluice::detail {

#ifdef __CUDACC__
template <class Cells>
__global__ void __launch_bounds__(block_threads) event_cells_kernel(const Cells cells) {
  const std::size_t count = cells.count();
  for (std::size_t cell = blockIdx.x * blockDim.x + threadIdx.x; cell < count; cell += gridDim.x * blockDim.x) {
    cells(cell);
  }
}
#endif

template <class Cells>
void run_event_cells(const Cells& cells, [[maybe_unused]] std::size_t most, bool on_gpu, const call& arguments) {
  if (!on_gpu) {
    return spread_over(arguments, cells.count(), 1U << 14U, [&](std::size_t begin, std::size_t end) {
      for (const Cells own = cells; begin < end; ++begin) own(begin);
    });
  }
#ifdef __CUDACC__
  constexpr unsigned enough_blocks = 2048;
  event_cells_kernel<<<least_of(blocks_for(most, block_threads), enough_blocks), block_threads, 0, arguments.stream>>>(
      cells);
#endif
}

}  // namespace sluice::detail
