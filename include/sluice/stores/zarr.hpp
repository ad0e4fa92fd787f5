#pragma once

#include <memory>
#include <string>

#include "sluice/io/reader.hpp"
#include "sluice/io/writer.hpp"

namespace sluice::zarr {

/// Whether `name` is a folder that has Zarr's metadata or extension, or one followed by a colon and a path.
bool is_zarr(const std::string& name);

/// Opens `store.zarr:/path`, which is an array of Zarr v2 or v3 or a group of numbered arrays, or a store that has one
/// array of numbers. The reader has random access. Throws `usage_error` if the options are at fault, and `error` if
/// the store is.
std::unique_ptr<io::reader> open_reader(const std::string& name, const io::read_options& options = {});

/// Writes an array of Zarr v3, which appears at `commit`. It replaces only an empty folder or another array. The writer
/// has random access, and takes each byte once.
std::unique_ptr<io::writer> open_writer(const std::string& name, const io::stream_format& format,
                                        const io::write_options& options = {});

}  // namespace sluice::zarr
