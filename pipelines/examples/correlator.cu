// An FX correlator: a polyphase filter bank for each antenna, then the cross-products of all pairs in each bin.
#include "correlator.hpp"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <numbers>

#include "cpu_fft.hpp"
#include "sluice/fft/fft.hpp"
#include "sluice/flow/gather.hpp"
#include "sluice/flow/reduce.hpp"

namespace correlator_job {
namespace {

struct pair {
  int first;
  int second;
};

struct polyphase_sum {
  SLUICE_FN visibility operator()(sluice::gather_index at, sluice::signal_view<sample> samples,
                                  sluice::table_view<float> taps) const {
    visibility total;
    for (int tap = 0; tap < taps_per_bin; ++tap) total += samples(tap * bins + at[1], at[0]) * taps(tap, at[1]);
    return total;
  }
};

/// Summing a few spectra here spares memory most of the products, which outnumber the samples.
struct cross_products {
  static constexpr int spectra = 8;

  SLUICE_FN visibility operator()(sluice::gather_index at, sluice::signal_view<visibility> spectrum,
                                  sluice::table_view<pair> all) const {
    const auto& [first, second] = all[at[0]];
    visibility total;
    SLUICE_UNROLL_BY(spectra)
    for (int k = 0; k < spectra; ++k) total += spectrum(k, first, at[1]) * conj(spectrum(k, second, at[1]));
    return total;
  }
};

/// A sinc under a Hann window.
std::vector<float> filter_taps() {
  std::vector<float> taps(taps_per_bin * bins);
  for (std::size_t at = 0; at < taps.size(); ++at) {
    const double angle = std::numbers::pi * ((static_cast<double>(at) + 0.5) / bins - taps_per_bin / 2.0);
    taps[at] = static_cast<float>(std::sin(angle) / angle * std::pow(std::cos(angle / taps_per_bin), 2));
  }
  return taps;
}

std::vector<pair> all_pairs() {
  std::vector<pair> all;
  for (int first = 0; first < antennas; ++first) {
    for (int second = first; second < antennas; ++second) all.push_back({first, second});
  }
  return all;
}

}  // namespace

pipeline define() {
  constexpr int few = cross_products::spectra;
  const auto samples = sluice::input<sample>("samples", antennas);
  const auto filtered = sluice::gather<visibility>(
      {.name = "polyphase sum", .dims = {antennas, bins}, .rate = {1, bins, taps_per_bin * bins - 1}}, polyphase_sum{},
      samples, sluice::table(filter_taps(), {taps_per_bin, bins}));
  const auto products =
      sluice::gather<visibility>({.name = "cross-products", .dims = {pairs, bins}, .rate = {1, few, few - 1}},
                                 cross_products{}, sluice::fft::forward(filtered), sluice::table(all_pairs()));
  const auto sums = sluice::reduce_every(products, summed_spectra / few, sluice::sum<visibility, visibility>{});
  return {sluice::inputs(samples), sluice::outputs(sums)};
}

std::size_t result_size(std::size_t samples) {
  const std::size_t blocks = std::max<std::size_t>(samples / antennas / bins, taps_per_bin - 1);
  return (blocks - (taps_per_bin - 1)) / summed_spectra * pairs * bins;
}

void by_plain_loop(std::span<const sample> samples, std::vector<visibility>& found) {
  const std::vector<float> taps = filter_taps();
  static const cpu_fft<visibility> transform(bins);  // It keeps its plan for the next call.
  std::vector<visibility> filtered(summed_spectra * antennas * bins), spectra(filtered.size());
  found.assign(result_size(samples.size()), {});
  for (std::size_t group = 0; group < found.size() / pairs / bins; ++group) {
    const sample* const first = &samples[group * summed_spectra * bins * antennas];
    for (int row = 0; row < summed_spectra * antennas; ++row) {
      for (int bin = 0; bin < bins; ++bin) {
        float re = 0, im = 0;
        for (int tap = 0; tap < taps_per_bin; ++tap) {
          const sample x = first[((row / antennas + tap) * bins + bin) * antennas + row % antennas];
          re += static_cast<float>(x.re) * taps[tap * bins + bin];
          im += static_cast<float>(x.im) * taps[tap * bins + bin];
        }
        filtered[row * bins + bin] = {re, im};
      }
    }
    transform(filtered, spectra);
    for (int spectrum = 0; spectrum < summed_spectra; ++spectrum) {
      visibility* sums = &found[group * pairs * bins];
      for (int row = spectrum * antennas; row < (spectrum + 1) * antennas; ++row) {
        for (int other = row; other < (spectrum + 1) * antennas; ++other, sums += bins) {
          for (int bin = 0; bin < bins; ++bin) {
            const visibility a = spectra[row * bins + bin], b = spectra[other * bins + bin];
            sums[bin] = {sums[bin].re + a.re * b.re + a.im * b.im, sums[bin].im + a.im * b.re - a.re * b.im};
          }
        }
      }
    }
  }
}

bool agree(std::span<const visibility> found, std::span<const visibility> expected) {
  const float slack = expected.empty() ? 0 : 1e-4F * expected.front().re;
  return std::ranges::equal(found, expected, [&](visibility a, visibility b) { return norm(a - b) <= slack * slack; });
}

void make_up(std::span<sample> samples) {
  const auto noise = [](std::uint64_t index, unsigned shift) {
    const std::uint64_t mixed = index * 0x9E3779B97F4A7C15U;
    return static_cast<int>((mixed ^ mixed >> 32U) * 0xD6E8FEB86659FD93U >> shift & 63U) - 32;
  };
  for (std::size_t at = 0; at < samples.size(); ++at) {
    const std::size_t sent = ~(at / antennas - at % antennas);
    samples[at] = sample(sluice::complex<int>(noise(at, 58) + noise(sent, 58), noise(at, 52) + noise(sent, 52)));
  }
}

void run_example(const sluice::device& device) {
  std::vector<sample> samples((3 * summed_spectra + 10) * bins * antennas);
  make_up(samples);
  std::vector<visibility> found, expected;
  define().run({samples}, {found}, {.device = device});
  by_plain_loop(samples, expected);
  if (found.empty() || !agree(found, expected)) throw std::runtime_error("the results are not those of a plain loop");

  // A delay of one sample turns bin k by k / 1024 of a circle.
  const double delay = arg(found[bins + bins / 4]) / (std::numbers::pi / 2);
  std::printf("%zu visibilities; antenna 1 lags antenna 0 by %.1f samples\n", found.size(), delay);
}

}  // namespace correlator_job
