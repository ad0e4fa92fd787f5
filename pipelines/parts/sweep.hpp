#pragma once

// One loop body for both devices, for `custom` stages whose values are independent of each other.

#include "sluice/flow/custom.hpp"

namespace sluice::ready {

/// Calls `body(index)`, or `body(row, column)`, for every value.
struct cpu_sweep {
  // The bodies are copies, so that the compiler knows that no store changes them.
  template <class Body>
  void operator()(std::size_t count, const Body body) const {
    for (std::size_t index = 0; index < count; ++index) body(index);
  }

  template <class Body>
  void operator()(std::size_t rows, std::size_t columns, const Body body) const {
    for (std::size_t row = 0; row < rows; ++row) {
      for (std::size_t column = 0; column < columns; ++column) body(row, column);
    }
  }
};

#ifdef __CUDACC__
template <class Body>
__global__ void sweep_kernel(std::size_t count, Body body) {
  if (const std::size_t index = std::size_t{blockIdx.x} * blockDim.x + threadIdx.x; index < count) body(index);
}

template <class Body>
struct in_rows {
  Body body;
  std::size_t columns;

  __device__ void operator()(std::size_t index) const { body(index / columns, index % columns); }
};

struct gpu_sweep {
  static constexpr unsigned block_threads = 256;
  cuda_stream stream;

  template <class Body>
  void operator()(std::size_t count, const Body& body) const {
    const auto blocks = static_cast<unsigned>((count + block_threads - 1) / block_threads);
    sweep_kernel<<<blocks, block_threads, 0, stream>>>(count, body);
  }

  template <class Body>
  void operator()(std::size_t rows, std::size_t columns, const Body& body) const {
    (*this)(rows* columns, in_rows<Body>{body, columns});
  }
};
#endif

/// The function of a `custom` stage that calls `launch(sweep, context, pointers...)` with the device's sweep.
template <class Launch>
struct sweeping {
  Launch launch;

  template <class... T>
  void operator()(const context& chunk, std::span<T>... buffers) const {
    launch(cpu_sweep{}, chunk, buffers.data()...);
  }

#ifdef __CUDACC__
  template <class... T>
  void operator()(const context& chunk, device_span<T>... buffers) const {
    launch(gpu_sweep{chunk.stream}, chunk, buffers.data()...);
  }
#endif
};

template <class Launch>
sweeping(Launch) -> sweeping<Launch>;

}  // namespace sluice::ready
