#pragma once

#include <mpi.h>

#include <functional>
#include <memory>
#include <stop_token>
#include <string>

#include "sluice/io/writer.hpp"

namespace sluice::mpi {

/// One output for all ranks to pass to `mpi::run`. Opening and `commit` are collective, and fail as `together` does.
/// Commit or destroy it before MPI ends.
///
/// Where samples are stored as they are, each rank writes its part of the file, in a folder that all must see.
/// Pages that two parts share go through rank 0, which makes a network file system safe.
/// Otherwise, as for text or a pipe, the other ranks keep their parts in nameless files under `TMPDIR`, and `commit`
/// sends them through rank 0. Only rank 0 has notices.
std::unique_ptr<io::writer> open_writer(MPI_Comm ranks, const std::string& name, const io::stream_format& format,
                                        const std::stop_token& stop = {});

/// The same for any writer, which rank 0 makes by calling `open`. The others call it too only if that writer invites
/// them, as that of a Zarr store does, and then write their own chunks.
std::unique_ptr<io::writer> share_writer(MPI_Comm ranks, const std::function<std::unique_ptr<io::writer>()>& open,
                                         const std::stop_token& stop = {});

}  // namespace sluice::mpi
