// The front of a polyphase filter bank. A transform of `bins` points follows it.
#include <algorithm>

#include "sluice/fft/fft.hpp"

namespace sluice::detail {
namespace {

template <class T>
struct filter_bank {
  const T* samples;
  const real_t<T>* taps;
  T* out;
  extent_ref inputs;
  extent_ref outputs;
  std::size_t tap_count;
  shape form;

  /// The first sample of the chunk's output `index`.
  [[nodiscard]] SLUICE_FN const T* frame(std::size_t index) const {
    const auto item = static_cast<std::int64_t>((outputs.get().position + index) * form.length - inputs.get().position);
    return samples + item * static_cast<std::int64_t>(form.channels);
  }
};

template <class T>
void sum_on_cpu(const filter_bank<T>& bank, std::size_t index) {
  const auto [channels, bins] = bank.form;
  T* const out = bank.out + index * bank.form.width();
  std::fill_n(out, bank.form.width(), T{});
  for (std::size_t first = 0; first < bank.tap_count; first += bins) {
    const std::size_t count = std::min(bins, bank.tap_count - first);
    for (std::size_t channel = 0; channel < channels; ++channel) {
      const T* const samples = bank.frame(index) + first * channels + channel;
      T* const sums = out + channel * bins;
      for (std::size_t at = 0; at < count; ++at) sums[at] = sums[at] + samples[at * channels] * bank.taps[first + at];
    }
  }
}

#ifdef __CUDACC__
constexpr unsigned bank_threads = 256;

/// Threads lie as the input does, since it is read several times, and the output written once.
template <class T>
__global__ void __launch_bounds__(bank_threads) filter_bank_kernel(filter_bank<T> bank) {
  const std::size_t thread = std::size_t{blockIdx.x} * bank_threads + threadIdx.x;
  const std::size_t width = bank.form.width();
  const std::size_t index = thread / width;
  if (index >= bank.outputs.get().count) return;
  const auto within = static_cast<unsigned>(thread - index * width);
  const auto channels = static_cast<unsigned>(bank.form.channels);
  const T* sample = bank.frame(index) + within;
  T sum{};
#pragma unroll 4
  for (std::size_t tap = within / channels; tap < bank.tap_count; tap += bank.form.length, sample += width) {
    sum = sum + *sample * bank.taps[tap];
  }
  bank.out[index * width + within % channels * bank.form.length + within / channels] = sum;
}
#endif

}  // namespace

template <class T>
signal<T> add_filter_bank(const signal<T>& x, const constants<real_t<T>>& taps, std::size_t bins) {
  if (taps.size() == 0) throw usage_error("channelize needs a number of taps of at least 1, not 0");
  if (bins == 0) throw usage_error("channelize needs a number of bins of at least 1, not 0");
  std::vector<std::size_t> sizes(x.dims().begin(), x.dims().end());
  sizes.push_back(bins);
  const shape form{x.shape().width(), bins};
  const auto bind = [form, tap_count = taps.size()](const call& arguments) {
    return filter_bank<T>{static_cast<const T*>(arguments.buffers[0]),
                          static_cast<const real_t<T>*>(arguments.buffers[1]),
                          static_cast<T*>(arguments.buffers[2]),
                          arguments.in,
                          arguments.out,
                          tap_count,
                          form};
  };
  stage made{.name = "channelize"};
  made.outputs = {port_with_dims<T>(dims(sizes))};
  made.rate = {1, bins, taps.size() - 1};
  made.leftover = leftover::drop;
  made.history = taps.size() - 1;
  made.launches.capturable = true;
  made.launches.reads_position = true;
  made.launches.needs_no_zeros = true;
  made.cpu = [bind](const call& arguments) {
    const filter_bank<T> bank = bind(arguments);
    const std::size_t grain = 1 + (std::size_t{1} << 18U) / (bank.tap_count * bank.form.channels);
    spread_over(arguments, bank.outputs.get().count, grain, [&](std::size_t begin, std::size_t end) {
      for (; begin < end; ++begin) sum_on_cpu(bank, begin);
    });
  };
#ifdef __CUDACC__
  made.cuda = [bind, form](const call& arguments) {
    const auto blocks = static_cast<unsigned>(arguments.out.known.count * form.width() / bank_threads + 1);
    filter_bank_kernel<<<blocks, bank_threads, 0, arguments.stream>>>(bind(arguments));
  };
#endif
  return signal<T>(connect(std::move(made), {{wire_of(x)}, {{}, constant_of(taps)}}));
}

template signal<float> add_filter_bank(const signal<float>&, const constants<float>&, std::size_t);
template signal<double> add_filter_bank(const signal<double>&, const constants<double>&, std::size_t);
template signal<complex<float>> add_filter_bank(const signal<complex<float>>&, const constants<float>&, std::size_t);
template signal<complex<double>> add_filter_bank(const signal<complex<double>>&, const constants<double>&, std::size_t);

}  // namespace sluice::detail
