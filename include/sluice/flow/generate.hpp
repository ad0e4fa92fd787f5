#pragma once

#include "sluice/flow/signal.hpp"

namespace sluice::detail {

/// Which value of a chunk is being computed.
struct place {
  std::size_t index = 0;
  std::uint64_t first_item = 0;  ///< The chunk's position.
  shape form;

  [[nodiscard]] SLUICE_FN std::size_t item() const { return form.width() == 1 ? index : index / form.width(); }
  [[nodiscard]] SLUICE_FN std::size_t column() const { return form.width() == 1 ? 0 : index % form.width(); }
  [[nodiscard]] SLUICE_FN std::uint64_t position() const { return first_item + item(); }
};

/// Calls `body(begin, end)` on all of [0, count), on several cores if the call allows. It leaves the rest out once the
/// run has stopped, so `grain` should be well under a second's work.
template <class Body>
void spread_over(const call& arguments, std::size_t count, std::size_t grain, const Body& body) {
  const auto in_steps = [&](std::size_t begin, std::size_t end) {
    for (; begin < end && !arguments.stop.stop_requested(); begin += grain) {
      body(begin, end - begin < grain ? end : begin + grain);
    }
  };
  if (!arguments.spread || count <= grain) return in_steps(0, count);
  parallel_for(count, grain, std::cref(in_steps));
}

inline namespace SLUICE_COMPILER {

#ifdef __CUDACC__
inline constexpr unsigned block_threads = 256;

/// Enough blocks for `count` values at `per_block` each; kernels loop over what a full grid leaves.
inline unsigned blocks_for(std::size_t count, std::size_t per_block) {
  constexpr std::size_t most = 65535;
  const std::size_t blocks = (count + per_block - 1) / per_block;
  return static_cast<unsigned>(blocks == 0 ? 1 : blocks < most ? blocks : most);
}

/// All threads of a grid call it last.
__device__ inline void raise_flag(const end_flag& flag) {
  if (flag.word == nullptr) return;
  __syncthreads();
  if (threadIdx.x != 0) return;
  if (gridDim.x > 1) {
    __threadfence_system();
    if (atomicInc(flag.blocks, gridDim.x - 1) != gridDim.x - 1) return;
  }
  __threadfence_system();
  *static_cast<volatile std::uint32_t*>(flag.word) = flag.ticket;
}

/// With `Batch` 4, a thread has all its loads in flight before its first store, which is what fills a PCIe link.
template <unsigned Batch, class Out, class Body>
__global__ void __launch_bounds__(block_threads)
    generate_kernel(Body body, Out* out, extent_ref items, shape form, end_flag flag) {
  constexpr std::size_t step = block_threads;
  const extent chunk = items.get();
  const std::size_t count = chunk.count * form.width();
  const auto value = [&](std::size_t index) { return body(place{index, chunk.position, form}); };
  for (std::size_t at = blockIdx.x * step * Batch + threadIdx.x; at < count; at += gridDim.x * step * Batch) {
    if constexpr (Batch == 4) {
      if (at + 3 * step < count) {
        const Out values[] = {value(at), value(at + step), value(at + 2 * step), value(at + 3 * step)};
        for (unsigned each = 0; each < Batch; ++each) out[at + each * step] = values[each];
        continue;
      }
    }
    for (std::size_t each = at; each < count && each < at + Batch * step; each += step) out[each] = value(each);
  }
  raise_flag(flag);
}
#endif

/// Gives a stage one output, each value of which is `bind(call)(place)`, and the code for it on both devices.
template <class Out, unsigned Batch = 1, class Bind>
void generate(stage& made, shape form, Bind bind) {
  made.outputs = {port_for<Out>(form)};
  made.launches.capturable = true;
  made.cpu = [=](const call& arguments) {
    const extent chunk = arguments.out.get();
    spread_over(arguments, chunk.count * form.width(), 1U << 15U, [&](std::size_t begin, std::size_t end) {
      // Copies, so that the compiler knows that no store changes them.
      const auto body = bind(arguments);
      Out* const out = static_cast<Out*>(arguments.buffers.back());
      for (std::size_t at = begin; at < end; ++at) out[at] = body(place{at, chunk.position, form});
    });
  };
#ifdef __CUDACC__
  made.cuda = [=](const call& arguments) {
    const std::size_t count = arguments.out.known.count * form.width();
    const unsigned blocks = blocks_for(count, block_threads * Batch);
    generate_kernel<Batch><<<blocks, block_threads, 0, arguments.stream>>>(
        bind(arguments), static_cast<Out*>(arguments.buffers.back()), arguments.out, form, arguments.flag);
  };
  made.launches.raises_flag = true;
#endif
}

}  // namespace SLUICE_COMPILER

/// Adds a stage that reads one signal, and perhaps one table.
template <class Out, class In>
signal<Out> attach(stage made, const signal<In>& from, std::shared_ptr<const constant> table = nullptr) {
  std::vector<operand> operands{{wire_of(from)}};
  if (table) operands.push_back({{}, std::move(table)});
  return signal<Out>(connect(std::move(made), std::move(operands)));
}

template <class T>
const T* operand_at(const call& arguments, std::size_t index) {
  return static_cast<const T*>(arguments.buffers[index]);
}

}  // namespace sluice::detail
