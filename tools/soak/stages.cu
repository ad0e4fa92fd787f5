// All of the soak test that nvcc must see: one instance of each kind of stage, and the GPU's own count of its memory.
#include "gauges.hpp"
#include "recipe.hpp"
#include "sluice/flow/records.hpp"
#include "sluice/flow/reduce.hpp"
#include "sluice/flow/window.hpp"

namespace soak {
namespace {

using words = sluice::signal<word>;

struct scale_and_add {
  word offset;
  SLUICE_FN word operator()(word value) const { return (value << 2U) + value + offset; }
};

struct stamp {
  word factor;
  SLUICE_FN word operator()(word value, std::uint64_t position) const {
    return value ^ static_cast<word>(position * factor);
  }
};

struct weigh {
  SLUICE_FN word operator()(sluice::recent<word> values) const {
    word sum = 0;
    for (word index = 0; index < values.size(); ++index) sum += values[index] * (2 * index + 1);
    return sum;
  }
};

struct join {
  SLUICE_FN word operator()(word left, word right) const { return left - right - right; }
};

struct keep {
  word modulus;
  SLUICE_FN bool operator()(word value) const { return (value >> 8U) % modulus <= 1; }
};

void subtract_from_position(std::uint64_t position, std::span<const word> from, std::span<word> to) {
  for (std::size_t index = 0; index < from.size(); ++index) to[index] = static_cast<word>(position++) - from[index];
}

words add(step next, const words& x) {
  using kind = step::kind;
  using sluice::order;
  switch (next.what) {
    case kind::map: return sluice::map(scale_and_add{next.size}, x);
    case kind::position: return sluice::map(stamp{next.size}, x, sluice::at::position);
    case kind::window: return sluice::window(next.size, weigh{}, x);
    case kind::fork: return sluice::map(join{}, add({kind::window, next.size}, x), add({kind::map, next.size}, x));
    case kind::scan: return sluice::scan(x, sluice::sum<word, word>{});
    case kind::filter: return sluice::filter(x, keep{next.size + 1});
    case kind::decimate: return sluice::decimate(x, next.size);
    case kind::serial_host:
    case kind::parallel_host: break;
  }
  return sluice::on_host<word>("host", next.what == kind::serial_host ? order::serial : order::parallel,
                               subtract_from_position, x);
}

}  // namespace

word_pipeline build(const recipe& steps) {
  const words first = sluice::input<word>("x");
  words last = first;
  for (const step& each : steps) last = add(each, last);
  return {sluice::inputs(first), sluice::outputs(last)};
}

std::size_t gpu_bytes_in_use([[maybe_unused]] int index) {
  std::size_t free = 0;
  std::size_t total = 0;
#ifdef __CUDACC__
  cudaError_t status = cudaSetDevice(index);
  if (status == cudaSuccess) status = cudaMemGetInfo(&free, &total);
  if (status != cudaSuccess)
    throw sluice::error(std::string("reading the GPU's memory: ") + cudaGetErrorString(status));
#endif
  return total - free;
}

}  // namespace soak
