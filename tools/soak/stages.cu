// All of the soak test that nvcc must see: one instance of each kind of stage, and the GPU's own count of its memory.
#include <cmath>

#include "gauges.hpp"
#include "recipe.hpp"
#include "sluice/flow/absent.hpp"
#include "sluice/flow/fir.hpp"
#include "sluice/flow/gather.hpp"
#include "sluice/flow/iir.hpp"
#include "sluice/flow/keys.hpp"
#include "sluice/flow/on_host.hpp"
#include "sluice/flow/quantile.hpp"
#include "sluice/flow/records.hpp"
#include "sluice/flow/reduce.hpp"
#include "sluice/flow/reshape.hpp"
#include "sluice/flow/rolling.hpp"
#include "sluice/flow/stencil.hpp"
#include "sluice/flow/text.hpp"
#include "sluice/flow/untyped.hpp"
#include "sluice/flow/window.hpp"
#ifdef SLUICE_HAS_FFT
#include "sluice/fft/fft.hpp"
#endif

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

struct add_setting {
  SLUICE_FN word operator()(word value, word setting) const { return value + setting; }
};

struct key_of {
  word keys;
  std::uint64_t spacing;
  SLUICE_FN std::uint64_t operator()(word value) const { return (value >> 8U) % keys * spacing; }
};

struct to_letter {
  word odds;
  SLUICE_FN char operator()(word value, std::uint64_t position) const {
    const bool ends_line = (value >> 8U) % odds == 0 || (position + 1) % (longest_line + 1) == 0;
    return ends_line ? '\n' : static_cast<char>('a' + value % 26);
  }
};

struct read_line {
  SLUICE_FN word operator()(sluice::text_view line) const {
    word sum = 0;
    for (const char letter : line) sum = (sum << 5U) - sum + static_cast<word>(letter);
    return sum ^ static_cast<word>(line.offset());
  }
};

struct around_group {
  int size;
  SLUICE_FN word operator()(sluice::gather_index at, sluice::signal_view<word> values) const {
    return values(at[0] == 0 ? -1 : size + 2 * static_cast<int>(at[0]) - 3, 0) + static_cast<word>(at.position);
  }
};

struct smooth {
  SLUICE_FN word operator()(sluice::neighbours<word> near) const { return near(-1) + 3 * near(0) + 7 * near(1); }
};

struct to_sample {
  SLUICE_FN float operator()(word value) const { return static_cast<float>(value % 13); }
};

struct from_sample {
  SLUICE_FN word operator()(double value) const { return static_cast<word>(lround(value)) * 0x9E3779B1; }
};

/// A polynomial in 31, so that values in the wrong order show.
struct polynomial {
  struct total {
    word value;
    word scale;
  };
  SLUICE_FN total identity() const { return {0, 1}; }
  SLUICE_FN total lift(word value) const { return {value, 31}; }
  SLUICE_FN total combine(total a, total b) const { return {a.value * b.scale + b.value, a.scale * b.scale}; }
  SLUICE_FN word finish(total all) const { return all.value; }
};

/// It remembers nothing, and says so, since a serial stage has checkpoints only then.
struct subtract_from_position {
  void operator()(std::uint64_t position, std::span<const word> from, std::span<word> to) const {
    for (std::size_t index = 0; index < from.size(); ++index) to[index] = static_cast<word>(position++) - from[index];
  }
  [[nodiscard]] static std::vector<std::byte> save() { return {}; }
  static void restore(std::span<const std::byte> /*saved*/) {}
};

words total_by_key(step next, const words& x) {
  const sluice::signal<std::uint64_t> keys = sluice::map(key_of{next.size, next.variant ? 0x9E3779B97F4A7C15 : 1}, x);
  const sluice::sum<word, word> sum;
  return next.variant ? sluice::scan_by_key(keys, x, sum, sluice::sparse_keys{next.size})
                      : sluice::scan_by_key(keys, x, sum, sluice::dense_keys{next.size});
}

words gather_and_reduce(step next, const words& x) {
  const sluice::gather_options groups{.dims = {3},
                                      .rate = {1, next.size, next.size - 1},
                                      .history = 1,
                                      .ahead = 2,
                                      .leftover = next.variant ? sluice::leftover::pad : sluice::leftover::drop};
  return sluice::reduce_axis(sluice::gather<word>(groups, around_group{static_cast<int>(next.size)}, x), 0,
                             polynomial{});
}

words convolve(step next, const words& x) {
  std::vector<float> taps;
  while (taps.size() < next.size) taps.push_back(static_cast<float>(tap_at(taps.size())));
  const sluice::signal<float> samples = sluice::map(to_sample{}, x);
#ifdef SLUICE_HAS_FFT
  if (next.variant) return sluice::map(from_sample{}, sluice::fft::convolve(samples, sluice::table(taps)));
#endif
  return sluice::map(from_sample{}, sluice::fir(samples, sluice::table(taps)));
}

/// There and back, which on a GPU is one kernel.
words transform(step next, const words& x) {
  const auto frames = sluice::frames(sluice::map(to_sample{}, x), points_of(next));
#ifdef SLUICE_HAS_FFT
  return sluice::unframe(
      sluice::map(from_sample{}, sluice::fft::inverse_real(sluice::fft::forward(frames), points_of(next))));
#else
  return sluice::unframe(sluice::map(from_sample{}, frames));
#endif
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
    case kind::keys: return total_by_key(next, x);
    case kind::filter: return sluice::filter(x, keep{next.size + 1});
    case kind::text: {
      const auto letters = sluice::map(to_letter{4 * next.size}, x, sluice::at::position);
      return sluice::map(read_line{}, sluice::split(letters, '\n', {.longest = longest_line}));
    }
    case kind::decimate: return sluice::decimate(x, next.size);
    case kind::look_ahead: {
      const words weighed = sluice::window({.history = 2, .ahead = next.size}, weigh{}, x);
      return next.variant ? words(sluice::map(join{}, weighed, x)) : weighed;
    }
    case kind::gather: return gather_and_reduce(next, x);
    case kind::stencil: {
      const sluice::edge beyond = next.variant ? sluice::edge::wrap : sluice::edge::nearest;
      const words rows = sluice::reshape(sluice::frames(x, next.size), {next.size});  // A frame of one has no axis.
      return sluice::unframe(sluice::stencil({3}, smooth{}, rows, beyond));
    }
    case kind::convolve: return convolve(next, x);
    case kind::shift: return sluice::shift(x, next.variant ? -std::int64_t{next.size} : next.size);
    case kind::rolling: {
      const word ahead = next.variant ? (next.size - 1) / 2 : 0;
      return sluice::rolling(x, {next.size - 1 - ahead, ahead}, sluice::sum<word, word>{});
    }
    case kind::median: {
      const sluice::signal<float> samples = sluice::map(to_sample{}, x);
      return sluice::map(from_sample{}, 2 * sluice::rolling_quantile(samples, next.size, 0.5, next.variant));
    }
    case kind::recursion: {
      const auto samples = sluice::cast<double>(sluice::map(to_sample{}, sluice::fill(x, 0U)));
      return sluice::map(from_sample{}, sluice::iir(samples, {{.a1 = next.variant ? 1.0 : -1.0}}));
    }
    case kind::transform: return transform(next, x);
    case kind::serial_host:
    case kind::parallel_host: break;
  }
  return sluice::on_host<word>("host", next.what == kind::serial_host ? order::serial : order::parallel,
                               subtract_from_position{}, x);
}

}  // namespace

subject build(const recipe& chosen) {
  const sluice::parameter<word> setting(0);
  const words first = sluice::input<word>("x");
  words last = first;
  if (chosen.has_setting) last = sluice::map(add_setting{}, first, setting);
  for (const step& each : chosen.steps) last = add(each, last);
  std::vector<sluice::any_signal> outputs{last};
  if (chosen.has_summary) outputs.emplace_back(sluice::reduce(last, polynomial{}));
  return {setting, sluice::any_pipeline(std::vector<sluice::any_signal>{first}, outputs)};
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
