#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ready.hpp"
#include "sluice/io/reader.hpp"
#include "sluice/io/writer.hpp"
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
  std::optional<io::compression> compress;
  std::string report;
  std::string trace;
  std::string plot;
  std::string metrics;
  std::string checkpoint;
  bool accepts_changes = false;
  /// The pipeline, and the flags that decide the result, as they were typed.
  std::map<std::string, std::string> settings;

  schedule how;
  bool any_gpu = false;  ///< `--device cuda`, without a number.
  bool fuse = true;
  detail::lowering lowering = detail::lowering::fused;  ///< That of the job that it resumes.
  std::span<const std::byte> resumed;  ///< The library's checkpoint of that job, while the new one is made.

  std::string taps;
  std::size_t decimate = 1;
  std::string sos;
  bool zero_phase = false;
  ready::spectrum_options spectrum;
  ready::fm_options fm;
  double threshold = 0;
  std::string dark;
  std::string gain;
  std::string mask;

  bool dot = false;
  std::uint64_t sample_bytes = std::uint64_t{256} << 20U;
  std::optional<std::chrono::nanoseconds> budget;
  std::optional<std::chrono::nanoseconds> latency;

  /// The inputs, and the files that flags name.
  [[nodiscard]] std::vector<std::string> all_read() const {
    std::vector<std::string> names = inputs;
    names.insert(names.end(), {taps, sos, dark, gain, mask});
    std::erase(names, "");
    return names;
  }
};

}  // namespace sluice::cli
