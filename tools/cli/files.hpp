#pragma once

#include <cstdint>
#include <memory>
#include <stop_token>
#include <string>
#include <vector>

#include "sluice/io/reader.hpp"

namespace sluice::cli {

/// As `io::open_reader`, and for HDF5 too.
std::unique_ptr<io::reader> open_file(const std::string& name, const io::read_options& options);

/// As `io::read_numbers`, and for HDF5 too.
io::number_table read_table(const std::string& name, const std::stop_token& stop);

/// A real array of one frame's shape, where `frames` is the shape of them all. It adds the file's notices.
std::vector<float> read_frame(const std::string& name, const std::vector<std::uint64_t>& frames,
                              const std::stop_token& stop, std::vector<std::string>& notices);

}  // namespace sluice::cli
