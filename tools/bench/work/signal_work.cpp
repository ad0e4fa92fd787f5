#include "work/signal_work.hpp"

#include <bit>
#include <cmath>
#include <complex>
#include <mutex>
#include <numbers>

#include "ready.hpp"
#include "work/pipelines.hpp"
#include "work/values.hpp"

namespace bench {
namespace {

namespace ready = sluice::ready;
using sluice::io::sample_type;
using wide = std::complex<double>;

constexpr double full_turn = 2 * std::numbers::pi;

struct cu8 {
  std::uint8_t i, q;

  [[nodiscard]] wide value() const { return {(i - 127.5) / 127.5, (q - 127.5) / 127.5}; }
};

const sluice::io::stream_format& cu8_format() {
  static const sluice::io::stream_format format{.type = sample_type::cu8, .scaled = true};
  return format;
}

/// False for NaN.
bool is_near(double value, double expected, double tolerance) {
  return std::abs(value - expected) <= tolerance * std::abs(expected);
}

/// The discrete Fourier transform, for a power of two.
std::vector<wide> transformed(const std::vector<wide>& values) {
  const std::size_t half = values.size() / 2;
  if (half == 0) return values;
  std::array<std::vector<wide>, 2> halves;
  for (std::size_t at = 0; at < values.size(); ++at) halves[at % 2].push_back(values[at]);
  for (std::vector<wide>& each : halves) each = transformed(each);
  std::vector<wide> bins(values.size());
  for (std::size_t bin = 0; bin < half; ++bin) {
    const wide odd = halves[1][bin] * std::polar(1.0, -full_turn * static_cast<double>(bin) / (2.0 * half));
    bins[bin] = halves[0][bin] + odd;
    bins[bin + half] = halves[0][bin] - odd;
  }
  return bins;
}

/// Adds `share` of a frame's power under a Hann window, with negative frequencies first.
void add_power(std::span<const cu8> frame, double share, std::vector<double>& power) {
  const auto length = static_cast<double>(frame.size());
  std::vector<wide> tapered(frame.size());
  for (std::size_t at = 0; at < frame.size(); ++at) {
    tapered[at] = frame[at].value() * (1 - std::cos(full_turn * static_cast<double>(at) / length)) / length;
  }
  const std::vector<wide> bins = transformed(tapered);
  for (std::size_t bin = 0; bin < bins.size(); ++bin) {
    power[(bin + bins.size() / 2) % bins.size()] += share * std::norm(bins[bin]);
  }
}

}  // namespace

contender workload::by_sluice(std::string name, const sluice::schedule& how) const {
  std::size_t bytes = 0;
  for (const sluice::any_input& each : inputs) bytes += each.bytes;
  const auto run = [how, from = inputs, to = output, pipeline = define()] { pipeline.run(from, {&to, 1}, how); };
  return rate(std::move(name), bytes, run, expected);
}

// Each sixteenth of the input repeats a frame of its own, so a chunk that is lost or doubled changes the mean.
workload spectrum_work(arena& from, std::size_t input_bytes) {
  static constexpr std::size_t bins = 4096;
  constexpr std::size_t sections = 16;
  const auto input = from.take<cu8>(input_bytes / sizeof(cu8));
  const auto output = from.take<float>(bins);
  const std::size_t section = input.size() / sections;
  const int section_bits = std::countr_zero(section);
  require(std::has_single_bit(section) && section >= bins, "the spectrum's input cannot be cut into sections");
  fill_with(input, [&](std::size_t at) {
    const std::uint32_t bits = noise((at >> section_bits) * bins + at % bins);
    return cu8{static_cast<std::uint8_t>(bits >> 24U), static_cast<std::uint8_t>(bits >> 16U)};
  });
  std::vector<double> power(bins);
  for (std::size_t at = 0; at < input.size(); at += section) add_power(input.subspan(at, bins), 1.0 / sections, power);
  const auto verify = [output, power] {
    require_each(bins, [&](std::size_t bin) { return is_near(output[bin], power[bin], 1e-4); }, "a bin is wrong");
  };
  return {[] { return ready::spectrum(cu8_format(), {.fft = bins}).pipeline; },
          {input},
          output,
          {[=] { poison(output); }, verify}};
}

workload stats_work(arena& from, std::size_t input_bytes) {
  const auto input =
      fill_with(from.take<float>(input_bytes / sizeof(float)), [](std::size_t at) { return noise_value(at); });
  const auto output = from.take<ready::channel_stats>(1);
  input[input.size() / 3] = -1;
  input[input.size() / 2] = 300;
  std::mutex mutex;
  long double mean = 0;
  long double mean_square = 0;
  on_all_cores(input.size(), [&](std::size_t begin, std::size_t end) {
    long double sum = 0;
    long double squares = 0;
    for (const long double value : input.subspan(begin, end - begin)) {
      sum += value;
      squares += value * value;
    }
    const std::lock_guard lock(mutex);
    mean += sum / input.size();
    mean_square += squares / input.size();
  });
  const auto verify = [=] {
    const ready::channel_stats& found = output.front();
    require(found.count == input.size() && found.nan_count == 0, "the counts are wrong");
    require(found.min == -1 && found.max == 300, "the range is wrong");
    require(is_near(found.mean, static_cast<double>(mean), 1e-9), "the mean is wrong");
    require(is_near(found.variance, static_cast<double>(mean_square - mean * mean), 1e-9), "the variance is wrong");
  };
  return {[] { return ready::stats({}).pipeline; }, {input}, output, {[=] { poison(output); }, verify}};
}

workload pulses_work(arena& from, std::size_t input_bytes) {
  static constexpr std::size_t spacing = 1000;
  static constexpr cu8 loud{255, 0};
  const auto input = fill_with(from.take<cu8>(input_bytes / sizeof(cu8)), [](std::size_t at) {
    const std::uint32_t bits = noise(at);
    return cu8{static_cast<std::uint8_t>(120 + (bits >> 28U)), static_cast<std::uint8_t>(120 + (bits >> 24U) % 16)};
  });
  const auto output = from.take<ready::pulse>(input.size() / spacing);
  const auto start_of = [](std::size_t number) { return number * spacing + noise(number) % (spacing - 1); };
  for (std::size_t number = 0; number < output.size(); ++number) input[start_of(number)] = loud;
  const auto is_right = [=](std::size_t number) {
    const ready::pulse& found = output[number];
    return found.start == start_of(number) && found.length == 1 && is_near(found.peak, std::norm(loud.value()), 1e-9);
  };
  return {[] { return ready::pulses(cu8_format(), {.threshold = 0.5}).pipeline; },
          {input},
          output,
          {[=] { poison(output); }, [=] { require_each(output.size(), is_right, "a pulse is wrong or missing"); }}};
}

// The input repeats, and so does the output after its first period. No chunk is a multiple of that prime period.
workload fir_work(arena& from, std::size_t input_bytes) {
  using cf32 = std::complex<float>;
  static constexpr std::size_t stride = 8;
  static constexpr std::size_t period = 1021;
  const auto input = fill_with(from.take<cf32>(input_bytes / sizeof(cf32)), [](std::size_t at) {
    const std::size_t index = 2 * (at % (period * stride));
    return cf32(noise_value(index) / 128 - 1, noise_value(index + 1) / 128 - 1);
  });
  const auto output = from.take<cf32>(input.size() / stride);
  ready::fir_options options{.decimate = stride};
  for (std::size_t tap = 0; tap < 128; ++tap) options.taps.emplace_back(noise_value(tap + 1) / 256);
  std::vector<wide> head(std::min(2 * period, output.size()));
  for (std::size_t at = 0; at < head.size(); ++at) {
    for (std::size_t tap = 0; tap < options.taps.size() && tap <= at * stride; ++tap) {
      head[at] += options.taps[tap] * wide(input[at * stride - tap]);
    }
  }
  const auto verify = [output, head] {
    const auto is_right = [&](std::size_t at) {
      const wide error = wide(output[at]) - head[at < period ? at : period + at % period];
      return std::abs(error.real()) + std::abs(error.imag()) < 2e-4;
    };
    require_each(output.size(), is_right, "a filtered sample is wrong");
  };
  return {[options] { return ready::fir({.type = sample_type::cf32}, options).pipeline; },
          {input},
          output,
          {[=] { poison(output); }, verify}};
}

// The input holds the exact differences of a known signal, which the sum gives back.
workload running_sum_work(arena& from, std::size_t input_bytes) {
  const auto input = fill_with(from.take<float>(input_bytes / sizeof(float)),
                               [](std::size_t at) { return noise_value(at + 1) - noise_value(at); });
  static_assert(noise_value(0) == 0);
  const auto output = from.take<float>(input.size());
  const auto is_right = [output](std::size_t at) { return output[at] == noise_value(at + 1); };
  return {running_sum_pipeline,
          {input},
          output,
          {[=] { poison(output); }, [=] { require_each(output.size(), is_right, "a total is wrong"); }}};
}

}  // namespace bench
