#pragma once

#include <memory>

#include "cli/files.hpp"
#include "cli/request.hpp"

namespace sluice::cli {

/// Has `spectrum` compute in float64 where float32 cannot hold the powers of its input. It gives the reader to go on
/// with, which begins at the first sample although some may have been read.
std::shared_ptr<io::reader> choose_precision(std::shared_ptr<io::reader> opened, request& asked, findings& found);

}  // namespace sluice::cli
