#pragma once

#include <array>
#include <cstring>
#include <string>
#include <vector>

#include "fft/reference.hpp"
#include "ready.hpp"
#include "support/devices.hpp"

namespace test {

/// An input as a reader would give it.
struct samples {
  sluice::io::stream_format format;
  std::vector<std::byte> bytes;
};

template <class T>
samples samples_of(const std::vector<T>& values, sluice::io::stream_format format) {
  const std::span<const std::byte> bytes = std::as_bytes(std::span(values));
  format.shape = {bytes.size() / format.frame_bytes()};
  if (format.channels > 1) format.shape->push_back(format.channels);
  return {format, {bytes.begin(), bytes.end()}};
}

std::vector<sluice::io::sample_type> all_types();

/// Integers fill their range, and floating-point numbers are finite.
samples random_samples(const sluice::io::stream_format& format, std::size_t frames, std::uint64_t seed);

/// The numbers that samples stand for, worked out without the pipelines' code.
numbers numbers_of(const samples& stored);
double value_of_half(std::uint16_t bits);

samples recording(const std::string& name, std::optional<sluice::io::sample_type> raw_type = {});

template <class Out>
std::vector<Out> result_of(const sluice::ready::job& job, const samples& input, const sluice::schedule& how) {
  std::vector<Out> result;
  job.pipeline.run(std::array{sluice::any_input(input.bytes)}, std::array{sluice::any_output(result)}, how);
  return result;
}

/// The output's numbers, read as the job's format says.
inline numbers numbers_from(const sluice::ready::job& job, const samples& input, const sluice::schedule& how) {
  return numbers_of({job.output, result_of<std::byte>(job, input, how)});
}

/// The GPU with --gpu, and otherwise the CPU.
inline sluice::schedule usual_schedule() { return {.device = devices().front()}; }

}  // namespace test
