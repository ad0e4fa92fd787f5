#include <algorithm>
#include <cstdint>
#include <cstring>

#include "device/move.hpp"
#include "sluice/error.hpp"
#ifdef __CUDACC__
#include "device/cuda/status.hpp"
#include "sluice/kernels/pack.hpp"
#endif

namespace sluice::detail {

void move_on_cpu(const counted_move& move) {
  const extent items = move.items.get();
  if (move.from == nullptr) return void(std::fill_n(move.to, move.fixed_bytes, std::byte{0}));
  if (const std::size_t bytes = length_of(move, items.count); bytes != 0) {
    std::memcpy(move.to, move.from + items.count * move.skip_per_item, bytes);
  }
  if (move.echo != nullptr) *move.echo = items;
}

#ifdef __CUDACC__
namespace {

/// A thread takes 16 bytes at a time, also where they are not aligned, so that enough loads are in flight.
template <class Word>
__device__ void move_words(std::byte* to, const std::byte* from, std::size_t bytes) {
  constexpr unsigned count = values_per_word(sizeof(Word));
  auto* const target = reinterpret_cast<Word*>(to);
  const auto* const source = reinterpret_cast<const Word*>(from);
  const std::size_t words = bytes / sizeof(Word);
  const std::size_t stride = std::size_t{gridDim.x} * blockDim.x * count;
  std::size_t at = (std::size_t{blockIdx.x} * blockDim.x + threadIdx.x) * count;
  for (; at + count <= words; at += stride) {
    pack<Word, count> moved;
    moved.load(source + at);
    moved.store(target + at);
  }
  for (; at < words; ++at) target[at] = source[at];
}

__device__ void move_by_grid(const counted_move& move) {
  const extent items = move.items.get();
  const std::byte* from = move.from + items.count * move.skip_per_item;
  const std::size_t bytes = length_of(move, items.count);
  const std::uintptr_t bits =
      reinterpret_cast<std::uintptr_t>(move.to) | reinterpret_cast<std::uintptr_t>(from) | bytes;
  if (bits % sizeof(unsigned) == 0) {
    move_words<unsigned>(move.to, from, bytes);
  } else if (bits % sizeof(std::uint16_t) == 0) {
    move_words<std::uint16_t>(move.to, from, bytes);
  } else {
    move_words<unsigned char>(move.to, from, bytes);
  }
  if (move.echo != nullptr && blockIdx.x == 0 && threadIdx.x == 0) *move.echo = items;
}

__global__ void move_kernel(counted_move move) { move_by_grid(move); }

__global__ void move_twice_kernel(counted_move first, counted_move second) {
  move_by_grid(first);
  __syncthreads();
  move_by_grid(second);
}

std::size_t most_bytes_of(const counted_move& move) {
  return std::min(move.most_bytes, move.fixed_bytes + move.items.known.count * move.bytes_per_item);
}

void launch_move(const counted_move& move, cuda_stream stream) {
  if (move.from == nullptr) {
    if (move.fixed_bytes != 0) check(cudaMemsetAsync(move.to, 0, move.fixed_bytes, stream), "padding a stream's end");
    return;
  }
  const std::size_t most_bytes = most_bytes_of(move);
  if (most_bytes == 0 && move.echo == nullptr) return;
  const auto blocks = static_cast<unsigned>(std::min<std::size_t>(most_bytes / 4096 + 1, 1U << 16U));
  move_kernel<<<blocks, 256, 0, stream>>>(move);
}

}  // namespace

void move_on_gpu(std::span<const counted_move> moves, cuda_stream stream) {
  const auto suits_one_block = [](const counted_move& move) {
    return move.from != nullptr && most_bytes_of(move) <= 16384;
  };
  if (moves.size() >= 2 && suits_one_block(moves[0]) && suits_one_block(moves[1])) {
    move_twice_kernel<<<1, 512, 0, stream>>>(moves[0], moves[1]);
    moves = moves.subspan(2);
  }
  for (const counted_move& move : moves) launch_move(move, stream);
}
#else
void move_on_gpu(std::span<const counted_move>, cuda_stream) { throw error("sluice was built without CUDA"); }
#endif

}  // namespace sluice::detail
