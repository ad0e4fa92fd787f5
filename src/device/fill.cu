#include <algorithm>
#include <cstring>

#include "device/fill.hpp"
#include "sluice/error.hpp"

namespace sluice::detail {
namespace {

/// Stretches of bytes. They travel as a kernel's parameter, so they need no pinned memory however many there are.
struct byte_stretches {
  static constexpr unsigned most = 224;

  unsigned count = 0;
  extent each[most];
};

#ifdef __CUDACC__
__global__ void fill_kernel(const item_fill what, const __grid_constant__ byte_stretches where) {
  const extent own = where.each[blockIdx.y];
  const auto* const pattern = static_cast<const std::uint8_t*>(what.pattern);
  for (std::size_t at = blockIdx.x * blockDim.x + threadIdx.x; at < own.count; at += gridDim.x * blockDim.x) {
    static_cast<std::uint8_t*>(what.to)[own.position + at] =
        pattern != nullptr ? pattern[at % what.pattern_bytes] : what.byte;
  }
}

void fill_on_gpu(const item_fill& what, const byte_stretches& where, cuda_stream stream) {
  const std::size_t longest = std::ranges::max(std::span(where.each, where.count), {}, &extent::count).count;
  const auto blocks = static_cast<unsigned>(std::min<std::size_t>(longest / 4096 + 1, 4096 / where.count));
  fill_kernel<<<dim3(blocks, where.count), 256, 0, stream>>>(what, where);
}
#else
void fill_on_gpu(const item_fill&, const byte_stretches&, cuda_stream) { throw error("sluice was built without CUDA"); }
#endif

void fill_on_cpu(const item_fill& what, extent bytes) {
  std::byte* const to = static_cast<std::byte*>(what.to) + bytes.position;
  if (what.pattern == nullptr) return void(std::memset(to, what.byte, bytes.count));
  std::memcpy(to, what.pattern, what.pattern_bytes);
  for (std::size_t done = what.pattern_bytes; done < bytes.count; done *= 2) {
    std::memcpy(to + done, to, std::min(done, bytes.count - done));
  }
}

}  // namespace

void fill_stretches(const item_fill& what, std::span<const extent> stretches, fill_queue on) {
  byte_stretches batch;
  for (const extent each : stretches) {
    const std::uint64_t first = std::max(each.position, what.items.position);
    const std::uint64_t end = std::min(each.position + each.count, what.items.position + what.items.count);
    if (first >= end) continue;
    const extent bytes{(first - what.items.position) * what.item_bytes, (end - first) * what.item_bytes};
    on.on_gpu ? void(batch.each[batch.count++] = bytes) : fill_on_cpu(what, bytes);
    if (batch.count != byte_stretches::most) continue;
    fill_on_gpu(what, batch, on.stream);
    batch.count = 0;
  }
  if (batch.count != 0) fill_on_gpu(what, batch, on.stream);
}

void mark_stretches(void* to, extent items, std::span<const extent> stretches, std::uint8_t inside, fill_queue on) {
  fill_stretches({.to = to, .items = items, .byte = static_cast<std::uint8_t>(1 - inside)}, {&items, 1}, on);
  fill_stretches({.to = to, .items = items, .byte = inside}, stretches, on);
}

}  // namespace sluice::detail
