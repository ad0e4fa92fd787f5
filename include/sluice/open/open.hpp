#pragma once

#include <memory>
#include <string>
#include <vector>

#include "sluice/io/reader.hpp"
#include "sluice/io/writer.hpp"
#include "sluice/net/socket.hpp"

namespace sluice {

/// Opens any name that sluice can read: what `io::open_reader` does, an array in an HDF5 file or a Zarr store, a packet
/// capture, a socket's address, or a pattern such as `run_*.h5:/data`, whose files are one stream.
/// Datagrams need `reading.type`. The members of `listening` that follow from their format are set from it.
/// Throws `usage_error` if the options are at fault, and `error` if the file or the peer is.
[[nodiscard]] std::unique_ptr<io::reader> open(const std::string& name, const io::read_options& reading = {},
                                               const net::source_options& listening = {});

/// The same for several files or patterns, as one stream in the order given.
[[nodiscard]] std::unique_ptr<io::reader> open_all(const std::vector<std::string>& names,
                                                   const io::read_options& reading = {},
                                                   const net::source_options& listening = {});

/// The socket or the capture that `open` made for a reader, or null. It lasts as long as the reader.
[[nodiscard]] net::socket_source* socket_of(io::reader& opened);

/// Opens any file that sluice can write: what `io::open_writer` does, a Zarr store, or `file.h5[:/path]`.
[[nodiscard]] std::unique_ptr<io::writer> create(const std::string& name, const io::stream_format& format,
                                                 const io::write_options& options = {});

namespace detail {

/// The paths that `create` would replace for a store of that name, and none for another name.
std::vector<std::string> files_of_store(const std::string& name);

/// Whether any option that only datagrams have is set.
bool describes_datagrams(const io::read_options& reading, const net::source_options& listening);

/// The options by which the bytes of datagrams in this layout are read as raw samples.
io::read_options reading_of_datagrams(const std::string& name, io::read_options reading,
                                      const net::packet_layout& layout);

}  // namespace detail
}  // namespace sluice
