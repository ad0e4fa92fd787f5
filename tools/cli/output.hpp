#pragma once

#include <filesystem>
#include <memory>
#include <stop_token>
#include <string>

#include "cli/request.hpp"
#include "sluice/io/writer.hpp"

namespace sluice::cli {

/// When an output gives up waiting.
struct patience {
  std::stop_token opening;  ///< For a connection, or a FIFO's reader.
  std::stop_token closing;  ///< For room for its last bytes.
};

/// Refuses outputs that would replace one of the files that are `read`, or each other. It opens nothing.
void check_outputs(const request& asked, const std::vector<std::string>& read);

/// Takes the job's output, and writes it as `-o` and `--plot` say.
std::unique_ptr<io::writer> open_result(const request& asked, const ready::job& job, const patience& waits);

/// A file, pipe or socket that takes bytes as they are.
std::unique_ptr<io::writer> open_bytes(const std::string& name, const patience& waits);
/// True for `stats`, `pulses` and `hits`, whose results `open_records` takes.
bool gives_records(const ready::job& job);
std::unique_ptr<io::writer> open_records(const request& asked, const ready::job& job, const patience& waits);
/// Passes samples on to `next`, and draws them in a PNG file that is committed after it.
std::unique_ptr<io::writer> with_picture(std::unique_ptr<io::writer> next, const request& asked, const ready::job& job,
                                         const patience& waits);

/// True for the name of a Zarr store or an HDF5 file.
bool is_store(const std::string& name);

/// The paths that an output stands for: itself, the two files of a SigMF recording, or a store with its metadata.
std::vector<std::filesystem::path> files_of_output(const std::string& name);

/// The extension before any `.gz` or `.zst`, in lower case and with its dot. A socket's address has none.
std::string format_of(const std::string& name);

}  // namespace sluice::cli
