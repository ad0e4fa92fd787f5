#pragma once

#include <shared_mutex>

#include "runtime/exec/slot.hpp"

namespace sluice::detail {

/// The array, vector or sink that one output of a run goes to.
class output_target {
 public:
  /// `bytes` is the whole output's length, if that is known.
  output_target(const any_output& given, std::optional<std::uint64_t> bytes) : given_(given), bytes_(bytes) {}

  [[nodiscard]] const any_output& given() const noexcept { return given_; }
  [[nodiscard]] bool has_known_length() const noexcept { return bytes_.has_value(); }
  /// Whether it is a vector that will be resized.
  [[nodiscard]] bool will_move() const noexcept { return given_.resize != nullptr && bytes_ != given_.bytes; }
  /// Whether it is a vector whose length follows the results.
  [[nodiscard]] bool grows() const noexcept { return given_.resize != nullptr && !bytes_; }

  /// Sizes a vector whose length is known. Nothing was changed before this.
  void open(std::uint64_t bytes_so_far);
  /// Makes room up to `end`. Throws `error` if an array has none. Thread-safe.
  void reserve(std::uint64_t end);
  /// Writes where there is room, or to a sink with random access. Thread-safe.
  void write_at(std::uint64_t offset, std::span<const std::byte> bytes);

  // One thread at a time calls the rest, in the results' order.
  void append(std::span<const std::byte> bytes, const std::stop_token& stop);
  /// Says that all up to `end` has been written in its place.
  void complete_to(std::uint64_t end) noexcept { complete_ = end; }
  /// Cuts a growing vector to what is complete. Nothing is written to it afterwards.
  void close();

 private:
  any_output given_;
  std::optional<std::uint64_t> bytes_;
  std::atomic<std::uint64_t> complete_ = 0;
  std::shared_mutex growth_;  // Writers of a growing vector share it.
  bool closed_ = false;
};

}  // namespace sluice::detail
