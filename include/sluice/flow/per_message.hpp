#pragma once

#include "sluice/flow/custom.hpp"

namespace sluice {

/// The threads that work on one message together. The CPU has one.
struct block {
  unsigned thread = 0;
  unsigned threads = 1;
  extent message;

  /// Waits for all the block's threads.
  SLUICE_FN void sync() const {
#ifdef __CUDA_ARCH__
    __syncthreads();
#endif
  }
};

namespace detail {

template <class F, class Out, class Indices, class... In>
struct serve_block;

template <class F, class Out, std::size_t... Index, class... In>
struct serve_block<F, Out, std::index_sequence<Index...>, In...> {
  F function;
  std::size_t width;

  SLUICE_FN void operator()(void* const* buffers, extent items) const {
#ifdef __CUDA_ARCH__
    const block team{threadIdx.x, blockDim.x, items};
#else
    const block team{0, 1, items};
#endif
    const std::size_t size = items.count * width;
    function(team, device_span<const In>(static_cast<const In*>(buffers[Index]), size)...,
             device_span<Out>(static_cast<Out*>(buffers[sizeof...(In)]), size));
  }
};

template <std::size_t Count>
struct buffer_list {
  void* at[Count];
};

inline namespace SLUICE_COMPILER {
#ifdef __CUDACC__
template <class Serve, std::size_t Count>
__global__ void message_kernel(Serve serve, buffer_list<Count> buffers, extent items, end_flag flag) {
  serve(buffers.at, items);
  raise_flag(flag);
}
#endif
}  // namespace SLUICE_COMPILER
}  // namespace detail

inline namespace SLUICE_COMPILER {

/// A stage for `serve` in which one block of `threads` threads has a whole message to itself, in any mode.
/// The `SLUICE_FN` `function(block, inputs..., output)` gets `device_span`s, and writes an item for each.
template <class Out, class F, detail::signal_like... Inputs>
signal<Out> per_message(std::string name, unsigned threads, F function, const Inputs&... inputs) {
  if (threads == 0 || threads > 1024) {
    throw usage_error("stage '" + name + "' asks for " + std::to_string(threads) + " threads; a block has 1 to 1024");
  }
  std::vector<detail::operand> reads{detail::operand_for(inputs)...};
  detail::stage code{.name = std::move(name), .reads = detail::reading::whole_message};
  const shape form = detail::common_shape(code.name, reads);
  code.outputs = {detail::port_for<Out>(form, reads.empty() ? dims() : detail::port_of(reads.front().signal).dims)};
  code.settings = detail::digest_of(function).add({threads});
  const detail::serve_block<F, Out, std::index_sequence_for<Inputs...>, typename Inputs::value_type...> serve{
      function, form.width()};
  code.cpu = [serve](const detail::call& arguments) { serve(arguments.buffers.data(), arguments.in.known); };
#ifdef __CUDACC__
  code.cuda = [serve, threads](const detail::call& arguments) {
    detail::buffer_list<sizeof...(Inputs) + 1> buffers{};
    std::memcpy(static_cast<void*>(buffers.at), static_cast<const void*>(arguments.buffers.data()), sizeof buffers.at);
    detail::message_kernel<<<1, threads, 0, arguments.stream>>>(serve, buffers, arguments.in.known, arguments.flag);
  };
  code.launches.raises_flag = true;
  code.resident = detail::resident_launcher(serve, threads);
#endif
  return signal<Out>(detail::connect(std::move(code), std::move(reads)));
}

}  // namespace SLUICE_COMPILER
}  // namespace sluice
