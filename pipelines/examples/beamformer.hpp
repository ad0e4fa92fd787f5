#pragma once

#include <span>
#include <vector>

#include "sluice/flow/pipeline.hpp"
#include "sluice/net/socket.hpp"

namespace beamformer_job {

inline constexpr int antennas = 64;
inline constexpr int samples_per_datagram = 2048;
inline constexpr int bins = 256;
inline constexpr int beams = 16;
/// The datagrams of all antennas for one time are a stretch, and so many of those are integrated.
inline constexpr int summed_stretches = 4;

using sample = sluice::complex<std::int8_t>;
using pipeline = sluice::pipeline<sluice::in<sample, bool>, sluice::out<float>>;

/// What an antenna sends, in the byte order of x86 and ARM.
struct datagram {
  std::uint64_t time = 0;  ///< Of its first sample.
  std::uint64_t antenna = 0;
  sample samples[samples_per_datagram];
};

/// How to listen to those datagrams.
sluice::net::source_options listening();

/// Takes the samples of a stretch, and which antennas came. Gives each beam's power in each bin, for each sample that
/// came.
pipeline define();
/// The same for the datagrams that came of the first stretches, in any order.
std::vector<float> by_plain_loop(std::span<const datagram> came, std::size_t stretches);
bool agree(std::span<const float> found, std::span<const float> expected);

/// The datagrams of the first stretches, in order: each antenna's own noise, and a tone from the direction of beam 5.
std::vector<datagram> make_up(std::size_t stretches);

void run_example(const sluice::device& device);

}  // namespace beamformer_job
