#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include "sluice/error.hpp"
#include "sluice/kernels/chunk.hpp"
#include "sluice/plan/dims.hpp"
#include "sluice/support/element_type.hpp"

namespace sluice {

class encoded_form;
class stored_form;

/// What the bytes of a source or a sink mean. A run compares it with the pipeline's input or output. It converts the
/// values on the device if none of them changes, and otherwise refuses them.
struct item_format {
  element_type type = element_type::opaque;  ///< `opaque` stands for plain bytes, which go with any type.
  std::optional<sluice::dims> dims;          ///< Of one item. Without them, the values go with items of any shape.
  std::optional<double> rate_hz;             ///< The sources of one run must agree on it.
  /// What the stored numbers stand for. A floating-point input of any precision gets that.
  std::optional<scaling> scale;
  std::string name;  ///< What messages call the source or the sink.
  std::string part;  ///< Which part of its files a source reads, such as a column. A checkpoint is tied to that.
};

/// A source's way to write bytes that come early straight to where later calls of `read` will want them.
/// The thread that reads the source calls it, between reads.
class ahead_writer {
 public:
  /// The reads to come fill `areas`, one after another, and the source may write to them at any time. They replace
  /// those that were lent before, and start with all of those that the reads have not filled.
  virtual void lend(std::span<const std::span<std::byte>> areas) = 0;
  /// Ends the loan. What the source has written ahead moves to memory of its own.
  virtual void take_back() = 0;

 protected:
  ~ahead_writer() = default;
};

/// Bytes that a run reads straight into its slots: a file, a pipe, a socket, a generator.
/// A run borrows its sources, and calls them from its own threads.
class source {
 public:
  using time_point = std::chrono::steady_clock::time_point;

  virtual ~source() = default;

  /// The length in bytes, if it is known before reading.
  [[nodiscard]] virtual std::optional<std::uint64_t> size() const { return std::nullopt; }

  /// Reads the next bytes, which need not be whole items, and returns how many; `std::nullopt` is the end.
  /// Waits until there is at least one byte, but returns 0 once `deadline` passes or `stop` is requested.
  /// One thread calls it at a time.
  virtual std::optional<std::size_t> read(std::span<std::byte> into, time_point deadline,
                                          const std::stop_token& stop) = 0;

  /// True if `size` is known and `read_at` works. A run then uses `read_at` alone.
  [[nodiscard]] virtual bool random_access() const { return false; }

  /// Fills all of `into` from byte `offset`, or throws. Several threads call it at once.
  virtual void read_at(std::uint64_t /*offset*/, std::span<std::byte> /*into*/) {
    throw usage_error("this source can only be read in order");
  }

  /// False if `missing` never gives anything.
  [[nodiscard]] virtual bool may_lose() const { return false; }
  /// The parts of `bytes`, in order, that only stand in for what was lost. Every item that has such a byte is absent.
  /// A source that is read in order is asked in order, once the bytes have been read, and may then forget them. One
  /// with random access is asked before.
  [[nodiscard]] virtual std::vector<extent> missing(extent /*bytes*/) { return {}; }
  /// The position, for `missing`, of the byte that `read` gives next. A run asks before it reads.
  [[nodiscard]] virtual std::uint64_t next_byte() const { return 0; }

  /// Null unless it gets its bytes out of order. A source that wraps another can pass that one's on, if it writes to
  /// none of a read's buffer beyond the bytes that it returns.
  [[nodiscard]] virtual ahead_writer* placer() { return nullptr; }
  /// True if it describes the items of another of the run's sources, and so has only those that have been read there.
  [[nodiscard]] virtual bool trails() const { return false; }

  [[nodiscard]] virtual item_format carries() const { return {}; }
  /// The files that it reads. A run writes to none of them, and does not resume once one has changed.
  [[nodiscard]] virtual std::vector<std::string> files() const { return {}; }
  /// What the user should hear of, one printable line each. A run puts them in its report when it ends.
  [[nodiscard]] virtual std::vector<std::string> notices() const { return {}; }
  /// Its bytes as they are stored, for a run to send across the link, or null. That lives as long as the source.
  [[nodiscard]] virtual stored_form* compressed_form() { return nullptr; }
};

/// Where a run writes one output, always in whole items. A run borrows its sinks and never closes them.
class sink {
 public:
  virtual ~sink() = default;

  /// Appends all of `bytes`, or throws; it may give up once `stop` is requested. One thread calls it at a time.
  virtual void write(std::span<const std::byte> bytes, const std::stop_token& stop) = 0;

  /// True if `write_at` works. A run then uses `write_at` alone for an output of fixed rate.
  [[nodiscard]] virtual bool random_access() const { return false; }

  /// Writes all of `bytes` at byte `offset` of the output, or throws. Several threads call it at once.
  virtual void write_at(std::uint64_t /*offset*/, std::span<const std::byte> /*bytes*/) {
    throw usage_error("this sink can only be written in order");
  }

  [[nodiscard]] virtual item_format carries() const { return {}; }
  /// The files that it writes or replaces.
  [[nodiscard]] virtual std::vector<std::string> files() const { return {}; }
  /// As those of a source.
  [[nodiscard]] virtual std::vector<std::string> notices() const { return {}; }
  /// How a device can compress for a sink with random access, or null. That lives as long as the sink.
  [[nodiscard]] virtual encoded_form* device_encoding() { return nullptr; }

  /// A checkpoint is being taken, and covers the first `bytes` of the output, which have all been written. No write
  /// is under way. What this returns is stored in the checkpoint.
  virtual std::vector<std::byte> keep_for_checkpoint(std::uint64_t /*bytes*/) { return {}; }
  /// A run is about to go on after so many `bytes`. Throws `usage_error` if it cannot. `kept` is empty unless the
  /// checkpoint was taken with a sink that returned something.
  virtual void resume_after(std::uint64_t /*bytes*/, std::span<const std::byte> /*kept*/) {}
};

}  // namespace sluice
