#pragma once

#include <span>
#include <vector>

#include "sluice/flow/pipeline.hpp"

namespace correlator_job {

inline constexpr int antennas = 8;
inline constexpr int pairs = antennas * (antennas + 1) / 2;
inline constexpr int bins = 1024;
inline constexpr int taps_per_bin = 4;
inline constexpr int summed_spectra = 64;

using sample = sluice::complex<std::int8_t>;
using visibility = sluice::complex<float>;
using pipeline = sluice::pipeline<sluice::in<sample>, sluice::out<visibility>>;

/// Gives, for every 64 spectra, the sums of the cross-products of each pair of antennas in each bin.
pipeline define();
/// How many values that is for so many samples.
std::size_t result_size(std::size_t samples);
void by_plain_loop(std::span<const sample> samples, std::vector<visibility>& found);
bool agree(std::span<const visibility> found, std::span<const visibility> expected);

/// Fills `samples` with each antenna's own noise, and a common noise that reaches antenna k after k samples.
void make_up(std::span<sample> samples);

void run_example(const sluice::device& device);

}  // namespace correlator_job
