#pragma once

#include <span>
#include <vector>

#include "sluice/flow/pipeline.hpp"
#include "sluice/flow/reducers.hpp"

namespace pulsar_job {

inline constexpr int channels = 64;
inline constexpr int item_bytes = channels / 4;
inline constexpr int trials = 64;  ///< Trial k has a dispersion measure of k.
inline constexpr int frame = 12'500;
inline constexpr double sample_seconds = 320e-6;

/// A bin, and its power summed over all frames.
using peak = sluice::indexed<double>;
using pipeline = sluice::pipeline<sluice::in<std::uint8_t>, sluice::out<peak>>;

/// How many samples later than in the first channel a pulse comes.
int delay_of(int trial, int channel);
/// For each trial, the sum of the channels without their delays.
sluice::signal<std::uint8_t> dedispersed(const sluice::signal<std::uint8_t>& packed);

/// Gives each trial's strongest bin but the first.
pipeline define();
void by_plain_loop(std::span<const std::uint8_t> packed, std::vector<peak>& found);
bool agree(const std::vector<peak>& found, const std::vector<peak>& expected);

/// Fills `packed` with noise, and a pulse of dispersion measure 40 every 500 samples.
void make_up(std::span<std::uint8_t> packed);

void run_example(const sluice::device& device);

}  // namespace pulsar_job
