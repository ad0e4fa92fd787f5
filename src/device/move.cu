#include <algorithm>
#include <cstdint>
#include <cstring>

#include "device/move.hpp"
#include "sluice/error.hpp"
#ifdef __CUDACC__
#include "device/cuda_status.hpp"
#endif

namespace sluice::detail {

void move_on_cpu(const counted_move& move) {
  const extent items = move.items.get();
  if (move.from == nullptr) return void(std::memset(move.to, 0, move.fixed_bytes));
  std::memcpy(move.to, move.from + items.count * move.skip_per_item,
              move.fixed_bytes + items.count * move.bytes_per_item);
  if (move.echo != nullptr) *move.echo = items;
}

#ifdef __CUDACC__
namespace {

template <class Word>
__device__ void move_words(std::byte* to, const std::byte* from, std::size_t bytes) {
  const std::size_t stride = std::size_t{gridDim.x} * blockDim.x;
  for (std::size_t at = std::size_t{blockIdx.x} * blockDim.x + threadIdx.x; at < bytes / sizeof(Word); at += stride) {
    reinterpret_cast<Word*>(to)[at] = reinterpret_cast<const Word*>(from)[at];
  }
}

__global__ void move_kernel(counted_move move) {
  const extent items = move.items.get();
  const std::byte* from = move.from + items.count * move.skip_per_item;
  const std::size_t bytes = move.fixed_bytes + items.count * move.bytes_per_item;
  const std::uintptr_t bits =
      reinterpret_cast<std::uintptr_t>(move.to) | reinterpret_cast<std::uintptr_t>(from) | bytes;
  if (bits % sizeof(uint4) == 0) {
    move_words<uint4>(move.to, from, bytes);
  } else if (bits % sizeof(unsigned) == 0) {
    move_words<unsigned>(move.to, from, bytes);
  } else {
    move_words<unsigned char>(move.to, from, bytes);
  }
  if (move.echo != nullptr && blockIdx.x == 0 && threadIdx.x == 0) *move.echo = items;
}

}  // namespace

void move_on_gpu(const counted_move& move, cuda_stream stream) {
  if (move.from == nullptr) {
    if (move.fixed_bytes != 0) check(cudaMemsetAsync(move.to, 0, move.fixed_bytes, stream), "padding a stream's end");
    return;
  }
  const std::size_t most_bytes = move.fixed_bytes + move.items.known.count * move.bytes_per_item;
  const auto blocks = static_cast<unsigned>(std::min<std::size_t>(most_bytes / 4096 + 1, 128));
  move_kernel<<<blocks, 256, 0, stream>>>(move);
}

cudaError_t probe_architecture() {
  cudaFuncAttributes attributes{};
  return cudaFuncGetAttributes(&attributes, move_kernel);
}
#else
void move_on_gpu(const counted_move&, cuda_stream) { throw error("sluice was built without CUDA"); }
#endif

}  // namespace sluice::detail
