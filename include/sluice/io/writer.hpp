#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "sluice/io/stream_format.hpp"
#include "sluice/runtime/endpoint.hpp"

namespace sluice::io {

/// Where other processes write their parts of one output: byte `n` of the samples belongs at `data_offset + n`.
struct shared_output {
  std::string path;  ///< absolute
  std::uint64_t data_offset = 0;
};

/// How a store compresses its chunks. `lz4` is bitshuffle with LZ4.
enum class compression : std::uint8_t { none, lz4, zstd, gzip };
inline constexpr std::array<std::string_view, 4> compression_names{"none", "lz4", "zstd", "gzip"};

std::optional<compression> parse_compression(std::string_view name);

/// Messages call each member by its command-line flag.
struct write_options {
  std::optional<compression> compress;  ///< by default `lz4` for Zarr, and `gzip` for HDF5
  std::stop_token stop;                 ///< ends the wait for a FIFO's reader, with `sluice::cancelled`
};

/// Takes samples as a `stream_format` describes them. Destroying it before `commit` leaves no file behind,
/// unless a run has taken a checkpoint, which needs the results so far.
class writer : public sink {
 public:
  /// Completes the header, with the leading dimension that was really written, and gives the file its name.
  /// Call it once, after the last write has returned.
  virtual void commit() = 0;

  /// Gives the unfinished file a temporary name, so that other processes can `pwrite` to it; they must close it
  /// before `commit`. Returns nothing for text, for a pipe, and where the samples are converted on their way out.
  [[nodiscard]] virtual std::optional<shared_output> share() { return std::nullopt; }

  /// What the user should hear of, such as clipping: one printable line each, naming the file. Call it after `commit`.
  [[nodiscard]] std::vector<std::string> notices() const override = 0;

  /// Makes an existing file, on the output's file system, the unfinished one, and returns where samples start in it.
  /// The caller writes them there. The file outlasts a writer that does not commit, so a later process can go on with
  /// it. Returns nothing, and changes nothing, where `share` would, and for a device.
  [[nodiscard]] virtual std::optional<std::uint64_t> use_partial_file(const std::string& /*path*/) {
    return std::nullopt;
  }

  // Several processes can write one store, each through a writer of its own with the same name and format.

  /// What the others pass to `join`, or nothing if this is no such store. Only this writer commits.
  [[nodiscard]] virtual std::optional<std::string> invite() { return std::nullopt; }
  /// Call it before the first write, and then use only `write_at`.
  virtual void join(const std::string& /*invitation*/) { throw usage_error("only one process can write this output"); }
  /// After the last write of one that joined: what it could not store alone, for `take_over` by the one that invited.
  [[nodiscard]] virtual std::vector<std::byte> leave() { return {}; }
  virtual void take_over(std::span<const std::byte> /*left*/) {}
};

/// The extension picks the format: `.npy`, `.wav` (which needs a rate), `.csv`, `.json`, `.sigmf-data`, or else raw;
/// and `.gz` or `.zst` after it compresses the file. That of any other well-known format is refused. `-` is standard
/// output. Samples that the format cannot hold as they are, such as scaled integers in an npy file, are converted.
/// Blocks until a FIFO has a reader, or throws `cancelled` once `stop` is requested.
std::unique_ptr<writer> open_writer(const std::string& name, const stream_format& format,
                                    const std::stop_token& stop = {});

/// The same for bytes that are written as they are, whatever the extension, unless it is `.gz` or `.zst`.
std::unique_ptr<writer> open_byte_writer(const std::string& name, const std::stop_token& stop = {});

}  // namespace sluice::io
