// A digitiser's trigger: removes the baseline, shapes with a trapezoid, and fires above a threshold with a dead time.
// It gives each trigger's energy and the samples around it, and a histogram of the energies.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <random>
#include <vector>

#include "example.hpp"
#include "sluice/flow/events.hpp"
#include "sluice/flow/histogram.hpp"
#include "sluice/flow/rolling.hpp"
#include "sluice/sluice.hpp"

namespace {

constexpr std::size_t baseline_samples = 16384;
constexpr std::size_t rise = 32;
constexpr std::size_t flat = 16;
constexpr std::size_t dead_time = 400;
constexpr std::size_t before = 56;
constexpr std::size_t after = 200;

using waveform = sluice::snippet<std::int16_t, before + after>;

struct above {
  float threshold;

  SLUICE_FN bool operator()(float value) const { return value > threshold; }
};

auto define() {
  const auto raw = sluice::input<std::int16_t>("samples");
  const auto baseline = sluice::rolling(raw, baseline_samples, sluice::mean<std::int16_t, float>{});
  const auto ramp = sluice::rolling(sluice::cast<float>(raw) - baseline, rise, sluice::mean<float, float>{});
  const sluice::signal<float> trapezoid = ramp - sluice::shift(ramp, rise + flat);
  const auto fires = sluice::hold_off(sluice::map(above{100}, trapezoid), dead_time);
  const auto top = sluice::rolling(trapezoid, {.ahead = rise + flat}, sluice::maximum<float>{});
  const auto energies = sluice::filter(top, fires);
  const auto waveforms = sluice::snippets<before, after>(raw, fires, dead_time);
  return sluice::pipeline(sluice::inputs(raw),
                          sluice::outputs(energies, waveforms, sluice::histogram(energies, 4, 250, 2250)));
}

struct pulse {
  std::size_t start;
  int height;
};

}  // namespace

void run_example(const sluice::device& device) {
  // Noise on a baseline that drifts. Every third pulse has a second one within its dead time.
  std::minstd_rand random(1);
  std::vector<std::int16_t> samples(300'000);
  for (std::size_t at = 0; at < samples.size(); ++at) {
    samples[at] = static_cast<std::int16_t>(8000 + at / 1000 + random() % 21);
  }
  const auto add = [&](pulse each) {
    for (auto& sample : std::span(samples).subspan(each.start, 120))
      sample = static_cast<std::int16_t>(sample + each.height);
  };
  std::vector<pulse> pulses;
  std::vector<std::uint64_t> expected_counts(4);
  for (std::size_t start = 5000; start + 1000 < samples.size(); start += 1000 + random() % 4000) {
    const std::size_t line = random() % 4;
    ++expected_counts[line];
    add(pulses.emplace_back(pulse{start, 500 * static_cast<int>(line + 1)}));
    if (pulses.size() % 3 == 0) add({start + 250, 700});
  }

  std::vector<float> energies;
  std::vector<waveform> waveforms;
  std::vector<std::uint64_t> counts;
  define().run({samples}, {energies, waveforms, counts}, {.device = device});

  expect(energies.size() == pulses.size() && waveforms.size() == pulses.size(), "each pulse fires once");
  for (std::size_t index = 0; index < pulses.size(); ++index) {
    const waveform& found = waveforms[index];
    expect(found.position - pulses[index].start < rise, "it fires while the trapezoid rises");
    expect(std::abs(energies[index] - static_cast<float>(pulses[index].height)) < 20, "the energy is the height");
    expect(std::ranges::equal(found.values, std::span(samples).subspan(found.position - before, before + after)),
           "the waveform has the samples around the trigger");
  }
  expect(counts == expected_counts, "the histogram counts the pulses of each height");
  std::printf("%zu triggers; the first is at sample %zu, with an energy of %.0f\n", energies.size(),
              static_cast<std::size_t>(waveforms[0].position), energies[0]);
}
