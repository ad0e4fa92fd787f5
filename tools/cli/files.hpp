#pragma once

// The files that flags name.

#include <cstdint>
#include <functional>
#include <stop_token>
#include <string>
#include <vector>

#include "sluice/io/reader.hpp"

namespace sluice::cli {

/// What making a job has found besides the job.
struct findings {
  std::vector<std::string> notices;
  std::vector<std::string> files;  ///< That were read.
};

/// As `io::read_numbers`, for any name.
io::number_table read_table(const std::string& name, const std::stop_token& stop, findings& found);

/// A real array of one frame's shape, where `frames` is the shape of them all.
std::vector<double> read_frame(const std::string& name, const std::vector<std::uint64_t>& frames,
                               const std::stop_token& stop, findings& found);

/// Gives `take` the numbers that these samples stand for, some thousands at a time, with I before Q.
void for_each_block(const io::stream_format& format, std::span<const std::byte> bytes,
                    const std::function<void(std::span<const double>)>& take);

}  // namespace sluice::cli
