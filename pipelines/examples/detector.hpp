#pragma once

#include <span>
#include <vector>

#include "sluice/flow/pipeline.hpp"
#include "sluice/flow/records.hpp"

namespace detector_job {

/// The position is the frame, the channel the row and the bin the column.
using hit = sluice::hit<float>;
using pipeline = sluice::pipeline<sluice::in<std::uint16_t>, sluice::out<hit, float>>;

/// For square frames.
struct calibration {
  std::size_t side;
  std::vector<float> dark;
  std::vector<float> gain;
  float threshold;
};

struct results {
  std::vector<hit> hits;
  std::vector<float> mean;
};

/// Gives each value of the corrected frames' 3 x 3 median that is above the threshold, and the mean corrected frame.
pipeline define(const calibration& known);
void by_plain_loop(std::span<const std::uint16_t> frames, const calibration& known, results& found);
bool agree(const std::vector<hit>& hits, std::span<const float> mean, const results& expected);

calibration made_up_calibration(std::size_t side);
/// Fills `frames` with noise, hot pixels, and a few bright spots.
void make_up(std::span<std::uint16_t> frames, std::size_t side);

void run_example(const sluice::device& device);

}  // namespace detector_job
