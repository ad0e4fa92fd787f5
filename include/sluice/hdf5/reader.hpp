#pragma once

#include <memory>
#include <string>

#include "sluice/io/reader.hpp"

namespace sluice::hdf5 {

/// Whether `name` is an HDF5 file, or one followed by a colon and a path.
bool is_hdf5(const std::string& name);

/// Opens `file.h5:/path`, which is a dataset, a NeXus group or a group of numbered datasets, or a file that has one
/// array of numbers. The reader has random access, and gives the values that the CF or NWB attributes say.
/// Throws `usage_error` if the options are at fault, and `error` if the file is.
std::unique_ptr<io::reader> open_reader(const std::string& name, const io::read_options& options = {});

}  // namespace sluice::hdf5
