#include <algorithm>
#include <cstdlib>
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

/// How far from its end lies the item that is seen `distance` beyond it.
SLUICE_FN std::uint64_t reflected_distance(const stream_end& end, std::uint64_t distance) {
  if (end.rule == sluice::edge::nearest || end.stream_items == 1) return 0;
  const std::uint64_t repeats = end.rule == sluice::edge::reflect ? 1 : 0;
  if (distance < end.stream_items) return distance - repeats;
  const std::uint64_t period = 2 * (end.stream_items - 1 + repeats);
  const std::uint64_t phase = (distance - repeats) % period;
  return phase < end.stream_items ? phase : period - repeats - phase;
}

/// Writes one T of the item that lies `distance` beyond the end.
template <class T>
SLUICE_FN void extend_value(const stream_end& end, std::uint64_t distance, std::size_t column) {
  const auto inside = [&](std::uint64_t items) -> T& {
    return reinterpret_cast<T*>(end.item - static_cast<std::ptrdiff_t>(items) * end.outwards)[column];
  };
  T value = end.rule == sluice::edge::zero ? T{} : inside(reflected_distance(end, distance));
  if constexpr (std::is_floating_point_v<T>) {
    if (const std::uint64_t last = end.stream_items - 1; last != 0 && distance > last) {
      const std::uint64_t periods = distance / (2 * last);
      if (distance % (2 * last) > last) value = 2 * inside(last) - value;
      value += static_cast<T>(2 * periods) * (inside(last) - inside(0));
    }
    value = 2 * inside(0) - value;
  }
  inside(-distance) = value;
}

#ifdef __CUDACC__
template <class T>
__global__ void extend_kernel(const stream_end end, std::size_t columns) {
  for (std::size_t at = blockIdx.x * blockDim.x + threadIdx.x; at < end.count * columns; at += gridDim.x * blockDim.x) {
    extend_value<T>(end, at / columns + 1, at % columns);
  }
}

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

/// A T is a byte, or else a number for an odd edge.
template <class T>
void extend_in(const stream_end& end, [[maybe_unused]] fill_queue on) {
  const std::size_t columns = static_cast<std::size_t>(std::abs(end.outwards)) / sizeof(T);
#ifdef __CUDACC__
  if (on.on_gpu) {
    const auto blocks = static_cast<unsigned>(std::min<std::size_t>(end.count * columns / 1024 + 1, 4096));
    extend_kernel<T><<<blocks, 256, 0, on.stream>>>(end, columns);
    return;
  }
#endif
  for (std::uint64_t distance = 1; distance <= end.count; ++distance) {
    for (std::size_t column = 0; column < columns; ++column) extend_value<T>(end, distance, column);
  }
}

}  // namespace

void extend_stream(const stream_end& end, fill_queue on) {
  if (end.rule != sluice::edge::odd) return extend_in<std::uint8_t>(end, on);
  end.component == element_type::f32 ? extend_in<float>(end, on) : extend_in<double>(end, on);
}

void fill_stretches(const item_fill& what, std::span<const extent> stretches, fill_queue on) {
  byte_stretches batch;
  for (const extent each : stretches) {
    const std::uint64_t first = std::max(each.position, what.items.position);
    const std::uint64_t end = std::min(each.end(), what.items.end());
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
