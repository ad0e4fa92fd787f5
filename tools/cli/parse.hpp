#pragma once

#include <string>
#include <vector>

#include "cli/request.hpp"

namespace sluice::cli {

/// Reads a command line without touching a file or a device, or throws `usage_error`.
/// `for_mpi` reads that of `sluice-mpi`, which has `run` alone.
request parse(const std::vector<std::string>& words, bool for_mpi);

}  // namespace sluice::cli
