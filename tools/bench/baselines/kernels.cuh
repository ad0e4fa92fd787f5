#pragma once

#include "baselines/gpu.hpp"

namespace bench::kernels {

inline constexpr unsigned block_threads = 256;
inline constexpr unsigned message_threads = message_items / 4;

inline unsigned blocks_for(std::size_t count) {
  return static_cast<unsigned>((count + block_threads - 1) / block_threads);
}

__device__ inline std::size_t own_index() { return blockIdx.x * std::size_t{blockDim.x} + threadIdx.x; }

__device__ inline float4 chain_of(float4 a, float4 b, float4 d) {
  return {a.x + b.x + d.x, a.y + b.y + d.y, a.z + b.z + d.z, a.w + b.w + d.w};
}

static __global__ void add(const float* left, const float* right, float* sum, std::size_t count) {
  if (const std::size_t at = own_index(); at < count) sum[at] = left[at] + right[at];
}

static __global__ void fused(const float4* a, const float4* b, const float4* d, float4* result, std::size_t count) {
  if (const std::size_t at = own_index(); at < count) result[at] = chain_of(a[at], b[at], d[at]);
}

static __global__ void scale_and_shift(float* values, std::size_t count, float factor, float offset) {
  if (const std::size_t at = own_index(); at < count) values[at] = values[at] * factor + offset;
}

static __global__ void sum_slowly(timed_sum work, long long cycles) {
  const long long start = clock64();
  std::uint32_t terms[4];
#pragma unroll
  for (int index = 0; index < 4; ++index) terms[index] = work.terms[index] != nullptr ? *work.terms[index] : 0;
  *work.sum = work.increment + terms[0] + terms[1] + terms[2] + 2 * terms[3];
  while (clock64() - start < cycles) {
  }
}

/// The factor is an argument so that the compiler cannot fold the steps together.
static __global__ void churn(const std::uint32_t* input, std::uint32_t* output, std::size_t count, unsigned steps,
                             std::uint32_t factor) {
  const std::size_t at = own_index();
  if (at >= count) return;
  std::uint32_t value = input[at];
  for (unsigned step = 0; step < steps; ++step) value = value * factor + churn_increment;
  output[at] = value;
}

/// In mapped memory. The caller counts `bell` up, and the kernel makes `answer` follow it.
struct mailbox {
  static constexpr unsigned closed = ~0U;

  float4 a[message_threads], b[message_threads], d[message_threads], result[message_threads];
  alignas(256) unsigned bell;
  alignas(256) unsigned answer;
};

static __global__ void resident(mailbox* boxes, bool computes, long long patience_cycles) {
  __shared__ bool leaving;
  mailbox& box = boxes[blockIdx.x];
  const unsigned at = threadIdx.x;
  for (unsigned ticket = 1;; ++ticket) {
    if (at == 0) {
      const long long start = clock64();
      unsigned rung = 0;
      do {
        rung = *static_cast<volatile unsigned*>(&box.bell);
      } while (rung < ticket && clock64() - start < patience_cycles);
      leaving = rung != ticket;
    }
    __syncthreads();
    if (leaving) return;
    if (computes) box.result[at] = chain_of(__ldcv(box.a + at), __ldcv(box.b + at), __ldcv(box.d + at));
    __syncthreads();
    if (at == 0) {
      if (computes) __threadfence_system();
      *static_cast<volatile unsigned*>(&box.answer) = ticket;
    }
  }
}

}  // namespace bench::kernels
