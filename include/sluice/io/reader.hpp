#pragma once

#include <complex>
#include <cstdint>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "sluice/io/stream_format.hpp"
#include "sluice/runtime/endpoint.hpp"

namespace sluice::io {

/// What a file does not say. Messages call each member by its command-line flag.
struct read_options {
  std::optional<stored_type> type;      ///< of raw samples or text; a file with a header keeps its own
  std::optional<double> rate_hz;        ///< replaces the file's
  std::optional<std::size_t> channels;  ///< of raw samples
  std::uint64_t skip_bytes = 0;         ///< before raw samples or text
  bool iq = false;                      ///< reads each two channels as I and Q
  std::string column;                   ///< the one CSV column (a name, or a number from 1) or record field to read
  std::stop_token stop;                 ///< ends the wait for a pipe's header, with `sluice::cancelled`
  bool as_bytes = false;                ///< gives a file's unpacked bytes as `u8`, such as a log's, and parses nothing
  bool stored = false;                  ///< leaves out the scale, offset and fill value that a store declares
  std::optional<int> axis;              ///< that is the stream; below 0 it counts from the last
  std::vector<std::uint64_t> shape;     ///< of an item of raw samples
  std::uint64_t start = 0;              ///< the first item, which `sluice::open` alone heeds
  std::optional<std::uint64_t> end;     ///< the item after the last, likewise
  std::vector<std::uint16_t> ports;     ///< whose datagrams are read from a capture, likewise
  bool is_continued = false;            ///< another file follows, so it is an error if this one ends within an item
};

/// Samples in their stored type, neither widened nor scaled. One read may end inside an item; the stream never does.
class reader : public source {
 public:
  [[nodiscard]] virtual const stream_format& format() const = 0;
  [[nodiscard]] item_format carries() const override { return format().items(); }
  /// The name of each channel of a table of text, which is empty where it has none. Other formats give no names.
  [[nodiscard]] virtual std::vector<std::string> columns() const { return {}; }

  /// What the user should hear of, such as spare bytes, a cut-off or a column passed over: one printable line each,
  /// naming the file. Some show only at the end of the stream. Any thread may call it.
  [[nodiscard]] std::vector<std::string> notices() const override = 0;
};

/// Opens a file or FIFO, `file:member` of an npz or a record array, or `-` for standard input.
/// Blocks until a pipe has sent its header. Throws `usage_error` if the options are at fault, such as a missing type,
/// and `error` if the file is.
std::unique_ptr<reader> open_reader(const std::string& name, const read_options& options = {});

/// Reads `bytes`, which must outlive the reader, as raw samples of `options.type`. Never blocks.
std::unique_ptr<reader> open_reader(source& bytes, const std::string& name, const read_options& options);

namespace detail {

struct file_or_capture {
  std::unique_ptr<reader> opened;
  bool is_capture = false;  ///< It then gives its bytes.
};

/// As `open_reader`, but it tells a packet capture. With `expects_capture` it waits for a pipe's first bytes.
file_or_capture open_file_or_capture(const std::string& name, const read_options& options, bool expects_capture);

// For the reader of a store, which `name` is. Both throw `usage_error` if the options do not fit.

/// Which of an array's axes is the stream. The others keep their order.
std::size_t stream_axis(const std::string& name, const read_options& options, std::size_t rank);
/// Applies `type`, `rate_hz`, `channels`, `skip_bytes`, `shape` and `iq` to the format that the store gives once its
/// stream's axis is first. Returns notices.
std::vector<std::string> apply_options(const std::string& name, const read_options& options, stream_format& format);

}  // namespace detail

/// Every sample of a small file, such as a filter's taps, in C order and scaled where the format says so.
struct number_table {
  stream_format format;                      ///< with its shape; `is_complex(format.type)` tells if `imag` matters
  std::vector<std::complex<double>> values;  ///< at most 2^24
  std::vector<std::string> notices;
};

number_table read_numbers(const std::string& name, const read_options& options = {});
/// The same for a reader that is open. Throws `cancelled` once `stop` is requested.
number_table read_numbers(reader& file, const std::stop_token& stop = {});

}  // namespace sluice::io
