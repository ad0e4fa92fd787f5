#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <string>
#include <string_view>

#include "io/origin.hpp"
#include "sluice/runtime/endpoint.hpp"

namespace sluice::io::detail {

/// What is left of a file or pipe, with look-ahead. A parser peeks at the header, skips it, and passes the rest on
/// as a source. Sizes and offsets count from the first byte that has not been skipped or read.
class input final : public source {
 public:
  /// `stop` ends the waits of `peek`, `starts_with` and `make_random_access`.
  input(origin& from, std::unique_ptr<source> bytes, std::stop_token stop);

  [[nodiscard]] origin& from() const { return from_; }
  [[nodiscard]] const std::stop_token& stop() const { return stop_; }

  /// The next `count` bytes, or fewer at the end or the deadline. The view lasts until the next call.
  std::string_view peek(std::size_t count, time_point deadline = time_point::max());
  /// Like `peek`, but fails if the header ends before `count` bytes.
  std::string_view peek_header(std::size_t count);
  /// Waits for no more bytes than it takes to tell.
  bool starts_with(std::string_view magic, time_point deadline = time_point::max());
  /// True if everything that is left has been peeked at.
  [[nodiscard]] bool exhausted() const { return exhausted_; }

  /// Never waits: a pipe's bytes are dropped as they arrive.
  void skip(std::uint64_t count);

  /// Ends the input after `count` more bytes, and tells `check` how many there really were: at once if that is known,
  /// otherwise at the end of the pipe.
  void limit(std::uint64_t count, std::function<void(std::uint64_t)> check);

  /// Copies the rest to a temporary file, unless it has random access already.
  static std::unique_ptr<input> make_random_access(std::unique_ptr<input> bytes);

  [[nodiscard]] std::optional<std::uint64_t> size() const override;
  std::optional<std::size_t> read(std::span<std::byte> into, time_point deadline, const std::stop_token& stop) override;
  [[nodiscard]] bool random_access() const override { return bytes_->random_access(); }
  void read_at(std::uint64_t offset, std::span<std::byte> into) override { bytes_->read_at(start_ + offset, into); }

 private:
  std::optional<std::size_t> pull(std::span<std::byte> into, time_point deadline, const std::stop_token& stop);
  bool discard_until(std::uint64_t position, time_point deadline, const std::stop_token& stop);

  origin& from_;
  std::unique_ptr<source> bytes_;
  std::stop_token stop_;
  std::optional<std::uint64_t> total_;
  // Positions in `bytes_`.
  std::uint64_t start_ = 0;
  std::uint64_t pulled_ = 0;
  std::uint64_t end_ = std::numeric_limits<std::uint64_t>::max();
  std::string peeked_;
  std::string_view ahead_;  // the part of `peeked_` from `start_` on
  bool exhausted_ = false;
  std::function<void()> at_end_;
};

}  // namespace sluice::io::detail
