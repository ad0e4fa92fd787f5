#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "sluice/device/device.hpp"

namespace soak {

enum class fault : std::uint8_t { none, corrupt, drop, reorder, leak, stall };

struct options {
  double seconds = 10;
  std::optional<std::uint64_t> schedules;  ///< Runs this many tiny episodes, and nothing else.
  std::uint64_t seed = 0;
  std::uint64_t first_episode = 0;
  sluice::device device;  ///< Never the automatic one.
  std::vector<int> gpus;  ///< Those of `device`.
  std::string notice;     ///< Why the CPU was taken.
  unsigned churners = 3;
  double stall_seconds = 60;
  fault plant = fault::none;
  bool json = false;
  std::string help;  ///< The text to print in place of a soak, if it was asked for.

  /// The command that runs the same soak, starting its churn with this episode.
  [[nodiscard]] std::string command(std::uint64_t episode) const;
};

/// Throws `sluice::usage_error`.
options parse_options(int count, char** words);

}  // namespace soak
