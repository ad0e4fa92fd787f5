#pragma once

#include <string>
#include <vector>

namespace bench {

struct options {
  std::vector<std::string> choices;  ///< Each is `GROUP` or `GROUP:TEXT`.
  std::string json_path;
  std::vector<std::string> peer_scripts;
  std::string probe;  ///< For `run_probe`, in a process that the benchmark itself started.
  std::string help;   ///< The text to print in place of a run, if it was asked for.
  bool quick = false;
  bool list = false;
};

/// Throws `sluice::usage_error`.
options parse_options(int count, char** words);

}  // namespace bench
