// Searches a radio telescope's 2-bit filterbank data for a pulsar, at 64 dispersion measures.
#include "pulsar.hpp"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <random>

#include "cpu_fft.hpp"
#include "sluice/fft/fft.hpp"
#include "sluice/flow/arithmetic.hpp"
#include "sluice/flow/reduce.hpp"
#include "sluice/flow/reshape.hpp"
#include "sluice/flow/unpack.hpp"
#include "sluice/flow/window.hpp"

namespace pulsar_job {
namespace {

using spectrum_bin = sluice::complex<float>;
constexpr int bins = frame / 2 + 1;

struct dedisperse {
  SLUICE_FN std::uint8_t operator()(sluice::gather_index at, sluice::signal_view<std::uint8_t> samples,
                                    sluice::table_view<std::uint8_t> delays) const {
    int total = 0;
    SLUICE_UNROLL_BY(channels)
    for (int channel = 0; channel < channels; ++channel) total += samples(delays(channel, at[0]), channel);
    return static_cast<std::uint8_t>(total);
  }
};

struct power_of {
  SLUICE_FN float operator()(spectrum_bin value) const { return norm(value); }
};

/// For an index that was counted from the second bin.
struct one_bin_on {
  SLUICE_FN peak operator()(peak found) const { return {found.index + 1, found.value}; }
};

}  // namespace

int delay_of(int trial, int channel) {
  const double megahertz = 1510 - 1.09 * channel;
  return static_cast<int>(
      std::lround(4148.808 * trial * (std::pow(megahertz, -2) - std::pow(1510, -2)) / sample_seconds));
}

sluice::signal<std::uint8_t> dedispersed(const sluice::signal<std::uint8_t>& packed) {
  std::vector<std::uint8_t> delays(channels * trials);
  for (int at = 0; at < channels * trials; ++at) delays[at] = delay_of(at % trials, at / trials);
  return sluice::gather<std::uint8_t>({.name = "dedisperse", .dims = {trials}, .ahead = delays.back()}, dedisperse{},
                                      sluice::unpack<2>(packed), sluice::table(delays, {channels, trials}));
}

pipeline define() {
  const auto packed = sluice::input<std::uint8_t>("packed", item_bytes);
  const auto spectra = sluice::fft::forward(sluice::frames(sluice::cast<float>(dedispersed(packed)), frame));
  const auto power = sluice::reduce(sluice::map(power_of{}, spectra), sluice::sum<float>{});
  const auto peaks = sluice::reduce_axis(sluice::slice(power, 1, 1, bins), 1, sluice::argmax<double>{});
  return {sluice::inputs(packed), sluice::outputs(sluice::map(one_bin_on{}, peaks))};
}

void by_plain_loop(std::span<const std::uint8_t> packed, std::vector<peak>& found) {
  const std::size_t items = packed.size() / item_bytes;
  const std::size_t held = frame + delay_of(trials - 1, channels - 1);
  std::vector<std::uint8_t> rows(channels * held), sums(frame);
  std::vector<float> series(trials * frame);
  std::vector<spectrum_bin> spectra(trials * bins);
  std::vector<double> power(trials * bins);
  static const cpu_fft<float> transform(frame);  // It keeps its plan for the next call.
  for (std::size_t start = 0; start + frame <= items; start += frame) {
    for (std::size_t time = 0; time < held; ++time) {
      for (int channel = 0; channel < channels; ++channel) {
        const unsigned byte = start + time < items ? packed[(start + time) * item_bytes + channel / 4] : 0;
        rows[channel * held + time] = byte >> channel % 4 * 2 & 3U;
      }
    }
    for (int trial = 0; trial < trials; ++trial) {
      std::ranges::fill(sums, 0);
      for (int channel = 0; channel < channels; ++channel) {
        std::transform(sums.begin(), sums.end(), &rows[channel * held + delay_of(trial, channel)], sums.begin(),
                       std::plus());
      }
      std::ranges::copy(sums, &series[trial * frame]);
    }
    transform(series, spectra);
    for (std::size_t at = 0; at < power.size(); ++at) power[at] += norm(spectra[at]);
  }
  found.clear();
  for (auto row = power.begin(); row != power.end(); row += bins) {
    const auto best = std::max_element(row + 1, row + bins);
    found.push_back({static_cast<std::uint64_t>(best - row), *best});
  }
}

bool agree(const std::vector<peak>& found, const std::vector<peak>& expected) {
  return std::ranges::equal(found, expected, [](peak a, peak b) {
    return a.index == b.index && std::abs(a.value - b.value) <= 1e-4 * b.value;
  });
}

void make_up(std::span<std::uint8_t> packed) {
  std::minstd_rand random(1);
  for (std::uint8_t& byte : packed) byte = static_cast<std::uint8_t>(random() >> 8U);
  for (int channel = 0; channel < channels; ++channel) {
    for (std::size_t pulse = delay_of(40, channel); (pulse + 16) * item_bytes <= packed.size(); pulse += 500) {
      for (std::size_t time = pulse; time < pulse + 16; ++time)
        packed[time * item_bytes + channel / 4] |= 2U << channel % 4 * 2;
    }
  }
}

void run_example(const sluice::device& device) {
  std::vector<std::uint8_t> packed((4 * frame + 20) * item_bytes);
  make_up(packed);
  std::vector<peak> found, expected;
  define().run({packed}, {found}, {.device = device});
  by_plain_loop(packed, expected);
  if (!agree(found, expected)) throw std::runtime_error("the results are not those of a plain loop");

  const auto best = std::ranges::max_element(found, {}, &peak::value);
  if (best->index != frame / 500) throw std::runtime_error("the pulse was not found");
  std::printf("a pulsar at %.3f Hz, strongest at a dispersion measure of %td\n",
              static_cast<double>(best->index) / frame / sample_seconds, best - found.begin());
}

}  // namespace pulsar_job
