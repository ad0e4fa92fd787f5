#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "io/origin.hpp"
#include "sluice/runtime/endpoint.hpp"

namespace sluice::io::detail {

inline constexpr std::uint64_t endless = UINT64_MAX;
inline constexpr auto forever = source::time_point::max();

inline bool time_is_up(source::time_point deadline, const std::stop_token& stop) {
  return stop.stop_requested() || std::chrono::steady_clock::now() >= deadline;
}

using read_result = std::optional<std::size_t>;
/// Does what `source::read` does. It is not called again after the end.
using stream_reader = std::function<read_result(std::span<std::byte>, source::time_point, const std::stop_token&)>;
/// Does what `source::read_at` does, on any thread.
using position_reader = std::function<void(std::uint64_t, std::span<std::byte>)>;

/// What is left of a file or pipe, with look-ahead. A parser peeks at the header, skips it, and passes the rest on
/// as a source. Sizes and offsets count from the first byte that has not been skipped or read.
class input final : public source {
 public:
  /// It needs one of the two readers, and with `read_at` the size.
  input(origin& from, std::optional<std::uint64_t> size, stream_reader read, position_reader read_at = {})
      : from_(from), total_(size), read_(std::move(read)), read_at_(std::move(read_at)) {}

  [[nodiscard]] origin& from() const { return from_; }

  /// Reads ahead until `buffered` has `count` bytes or all that is left. Returns false if it has to be called again.
  bool fill(std::size_t count, time_point deadline, const std::stop_token& stop);
  /// The view lasts until the next call that is not const.
  [[nodiscard]] std::string_view buffered() const { return ahead_; }
  /// The next `count` bytes, or fewer at the end or the deadline. Throws `cancelled` if opening is stopped.
  std::string_view peek(std::size_t count, time_point deadline = forever);
  /// Like `peek`, but fails if the header ends before `count` bytes.
  std::string_view peek_header(std::size_t count);
  /// True if everything that is left has been peeked at.
  [[nodiscard]] bool exhausted() const { return exhausted_; }

  /// Never waits: a pipe's bytes are dropped as they arrive.
  void skip(std::uint64_t count);
  /// Takes back the last bytes that were read.
  void put_back(std::span<const std::byte> bytes);
  /// How many bytes have been skipped or read.
  [[nodiscard]] std::uint64_t position() const { return start_; }

  [[nodiscard]] std::optional<std::uint64_t> size() const override {
    return total_ ? std::optional(*total_ - start_) : std::nullopt;
  }
  read_result read(std::span<std::byte> into, time_point deadline, const std::stop_token& stop) override;
  [[nodiscard]] bool random_access() const override { return read_at_ != nullptr; }
  void read_at(std::uint64_t offset, std::span<std::byte> into) override { read_at_(start_ + offset, into); }

 private:
  read_result pull(std::span<std::byte> into, time_point deadline, const std::stop_token& stop);

  origin& from_;
  std::optional<std::uint64_t> total_;
  stream_reader read_;
  position_reader read_at_;
  std::uint64_t start_ = 0;
  std::uint64_t unskipped_ = 0;  // bytes of a pipe that are yet to be dropped
  std::string peeked_;
  std::string_view ahead_;  // the part of `peeked_` from `start_` on
  bool exhausted_ = false;
};

using input_ptr = std::shared_ptr<input>;

}  // namespace sluice::io::detail
