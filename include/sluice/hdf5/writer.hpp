#pragma once

#include <memory>
#include <string>

#include "sluice/io/writer.hpp"

namespace sluice::hdf5 {

/// Whether `name` ends in `.h5` or `.hdf5`, or has a colon and a path after that.
bool is_output_name(const std::string& name);
/// The name without such a path.
std::string file_of_output(const std::string& name);

/// Writes a new file with one dataset, which is `/data` unless the name is `file.h5:/path`. A name with a path does not
/// replace a file that holds anything else. The writer has random access, and takes each value once.
std::unique_ptr<io::writer> open_writer(const std::string& name, const io::stream_format& format,
                                        const io::write_options& options = {});

}  // namespace sluice::hdf5
