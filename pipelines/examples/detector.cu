// Corrects the frames of an area detector, finds the spots that survive a median filter, and averages the frames.
#include "detector.hpp"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <random>

#include "sluice/flow/arithmetic.hpp"
#include "sluice/flow/reduce.hpp"
#include "sluice/flow/stencil.hpp"

namespace detector_job {
namespace {

SLUICE_FN float least(float a, float b) { return a < b ? a : b; }
SLUICE_FN float most(float a, float b) { return a < b ? b : a; }
SLUICE_FN float middle(float a, float b, float c) { return most(least(a, b), least(most(a, b), c)); }

/// With each row in order, the median is the middle one of the greatest low, the middle middle and the least high.
struct median {
  SLUICE_FN float operator()(sluice::neighbours<float> near) const {
    float lows[3], middles[3], highs[3];
    for (int row = -1; row <= 1; ++row) {
      const float a = near(row, -1), b = near(row, 0), c = near(row, 1);
      lows[row + 1] = least(least(a, b), c);
      middles[row + 1] = middle(a, b, c);
      highs[row + 1] = most(most(a, b), c);
    }
    return middle(most(most(lows[0], lows[1]), lows[2]), middle(middles[0], middles[1], middles[2]),
                  least(least(highs[0], highs[1]), highs[2]));
  }
};

struct above {
  float threshold;

  SLUICE_FN bool operator()(float value) const { return value > threshold; }
};

}  // namespace

pipeline define(const calibration& known) {
  const sluice::dims frame{known.side, known.side};
  const auto raw = sluice::input<std::uint16_t>("frames", frame);
  const auto image = (sluice::cast<float>(raw) - sluice::table(known.dark, frame)) * sluice::table(known.gain, frame);
  const auto hits =
      sluice::find(sluice::stencil({3, 3}, median{}, image, sluice::edge::nearest), above{known.threshold});
  return {sluice::inputs(raw), sluice::outputs(hits, sluice::reduce(image, sluice::mean<float, float>{}))};
}

void by_plain_loop(std::span<const std::uint16_t> frames, const calibration& known, results& found) {
  const std::size_t side = known.side;
  const std::size_t count = frames.size() / side / side;
  std::vector<float> padded((side + 2) * (side + 2));
  std::vector<double> totals(side * side);
  found.hits.clear();
  for (std::size_t frame = 0; frame < count; ++frame) {
    for (std::size_t row = 0; row < side; ++row) {
      float* const line = &padded[(row + 1) * (side + 2) + 1];
      for (std::size_t column = 0, at = row * side; column < side; ++column, ++at) {
        line[column] = (static_cast<float>(frames[frame * side * side + at]) - known.dark[at]) * known.gain[at];
        totals[at] += line[column];
      }
      line[-1] = line[0];
      line[side] = line[side - 1];
    }
    std::copy_n(&padded[side + 2], side + 2, padded.data());
    std::copy_n(&padded[side * (side + 2)], side + 2, &padded[(side + 1) * (side + 2)]);
    for (std::uint32_t row = 0; row < side; ++row) {
      for (std::uint32_t column = 0; column < side; ++column) {
        // The median is above the threshold where five of the nine are.
        float nine[9];
        int bright = 0;
        for (std::size_t k = 0; k < 9; ++k) {
          nine[k] = padded[(row + k / 3) * (side + 2) + column + k % 3];
          bright += nine[k] > known.threshold ? 1 : 0;
        }
        if (bright < 5) continue;
        std::nth_element(nine, nine + 4, nine + 9);
        found.hits.push_back({frame, row, column, nine[4]});
      }
    }
  }
  found.mean.resize(totals.size());
  std::ranges::transform(totals, found.mean.begin(), [&](double total) { return static_cast<float>(total / count); });
}

bool agree(const std::vector<hit>& hits, std::span<const float> mean, const results& expected) {
  const auto near = [](float a, float b) { return std::abs(a - b) <= 1e-6F * (1 + std::abs(b)); };
  return hits == expected.hits && std::ranges::equal(mean, expected.mean, near);
}

calibration made_up_calibration(std::size_t side) {
  calibration made{side, std::vector<float>(side * side), std::vector<float>(side * side), 500};
  std::minstd_rand random(1);
  for (float& dark : made.dark) dark = 100 + static_cast<float>(random() % 64) / 8;
  for (float& gain : made.gain) gain = 0.9F + static_cast<float>(random() % 200) / 1000;
  return made;
}

void make_up(std::span<std::uint16_t> frames, std::size_t side) {
  for (std::uint32_t at = 0; at < frames.size(); ++at) frames[at] = 90 + ((at * at * 0x9E3779B1U) >> 26U);
  std::minstd_rand random(2);
  for (std::size_t spot = 0; spot < frames.size() / 20'000; ++spot) {
    frames[random() % frames.size()] = 60'000;
    const std::size_t corner = random() % (frames.size() - 2 * side - 2);
    for (std::size_t k = 0; k < 9; ++k) frames[corner + k / 3 * side + k % 3] = 1000 + random() % 3000;
  }
}

void run_example(const sluice::device& device) {
  const calibration known = made_up_calibration(2048);
  std::vector<std::uint16_t> frames(3 * known.side * known.side);
  make_up(frames, known.side);
  results found, expected;
  define(known).run({frames}, {found.hits, found.mean}, {.device = device});
  by_plain_loop(frames, known, expected);
  if (found.hits.empty() || !agree(found.hits, found.mean, expected))
    throw std::runtime_error("the results are not those of a plain loop");

  const hit& first = found.hits.front();
  std::printf("%zu hits; the first is %g at row %u, column %u\n", found.hits.size(), first.value, first.channel,
              first.bin);
}

}  // namespace detector_job
