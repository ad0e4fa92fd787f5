#pragma once

// How compressed data crosses the link. The codecs are the business of sources and sinks; a run knows only sizes.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "sluice/plan/compressed_frames.hpp"
#include "sluice/runtime/endpoint.hpp"

namespace sluice {

/// One of the sources, or a range of one, that follow each other in a stream.
struct framed_part {
  std::optional<frame_sizes> frames;
  std::uint64_t bytes = 0;
};

/// Those of the whole stream. Nothing if the parts cannot share packets, or are much shorter than their frames.
std::optional<frame_sizes> joined_sizes(std::span<const framed_part> parts);

/// A source's bytes before they are decoded.
class stored_form {
 public:
  /// How many bytes the source has taken from its storage so far. Any thread may ask.
  [[nodiscard]] virtual std::uint64_t bytes_read() const = 0;
  /// Nothing if only the source can decode its data. The rest is then not called.
  [[nodiscard]] virtual std::optional<frame_sizes> frames() const = 0;
  /// For a source without random access: as its `read`, but the bytes are kept, undecoded, for `pack`.
  virtual std::optional<std::size_t> keep_next(std::size_t /*most_bytes*/, source::time_point /*deadline*/,
                                               const std::stop_token& /*stop*/) {
    return std::nullopt;
  }
  /// For such a source: how many bytes it has given so far, which is where a run starts.
  [[nodiscard]] virtual std::uint64_t position() const { return 0; }
  /// With random access, any number of threads may call it. Without, only the one that reads does, and the source then
  /// forgets what lies before `offset`. The stretch may be empty.
  [[nodiscard]] virtual std::unique_ptr<packet> pack(std::uint64_t offset, std::size_t bytes) = 0;

 protected:
  ~stored_form() = default;
};

/// A sink's bytes once they are compressed. What is no whole frame within a chunk still comes through `write_at`.
class encoded_form {
 public:
  [[nodiscard]] virtual frame_encoder encoder() const = 0;
  /// Takes a piece of a frame that has `stored_bytes` in all, after its first `skip`. Several threads call it at once.
  virtual void write_encoded(std::uint64_t frame, std::size_t stored_bytes, std::size_t skip,
                             std::span<const std::byte> piece) = 0;

 protected:
  ~encoded_form() = default;
};

}  // namespace sluice
