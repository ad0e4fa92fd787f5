#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <stop_token>

#include "sluice/error.hpp"

namespace sluice {
namespace detail {
class stored_form;
}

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

 private:
  friend class detail::stored_form;
  [[nodiscard]] virtual detail::stored_form* compressed_form() { return nullptr; }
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
};

}  // namespace sluice
