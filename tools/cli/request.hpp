#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "ready.hpp"
#include "sluice/io/reader.hpp"
#include "sluice/net/socket.hpp"

namespace sluice::cli {

struct pipeline_entry;

enum class command : std::uint8_t { run, explain, tune, devices };

/// A command line, understood.
struct request {
  std::string answer;  ///< Help or the version. If there is one, nothing else counts.
  cli::command command = command::run;
  const pipeline_entry* pipeline = nullptr;

  std::vector<std::string> inputs;
  io::read_options reading;
  net::source_options listening;

  std::string output;
  std::string report;
  std::string trace;
  std::string plot;

  schedule how;
  bool any_gpu = false;  ///< `--device cuda`, without a number.
  bool fuse = true;

  std::string taps;
  std::size_t decimate = 1;
  ready::spectrum_options spectrum;
  ready::fm_options fm;
  double threshold = 0;

  bool dot = false;
  std::uint64_t sample_bytes = std::uint64_t{256} << 20U;
  std::optional<std::chrono::nanoseconds> budget;
  std::optional<std::chrono::nanoseconds> latency;
};

}  // namespace sluice::cli
