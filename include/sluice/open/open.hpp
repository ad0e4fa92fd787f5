#pragma once

#include <memory>
#include <string>

#include "sluice/io/reader.hpp"
#include "sluice/net/socket.hpp"

namespace sluice {

/// Opens any name that sluice can read: what `io::open_reader` does, an HDF5 dataset, or a socket's address. A socket
/// needs `reading.type`, from which the `fill` and the `frame_bytes` of `listening` are set.
/// Throws `usage_error` if the options are at fault, and `error` if the file or the peer is.
[[nodiscard]] std::unique_ptr<io::reader> open(const std::string& name, const io::read_options& reading = {},
                                               const net::source_options& listening = {});

/// The socket that `open` made for a reader, or null. It lasts as long as the reader.
[[nodiscard]] net::socket_source* socket_of(io::reader& opened);

}  // namespace sluice
