#pragma once

// How compressed data crosses the link. The codecs are the business of sources and sinks; a run knows only sizes.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "sluice/device/call.hpp"
#include "sluice/runtime/endpoint.hpp"

namespace sluice {

/// The sizes of one frame, which is what a codec compresses at once: a chunk of a store, or a detector's image.
struct frame_sizes {
  std::size_t decoded_bytes = 0;
  std::size_t most_packed_bytes = 0;   ///< What it can add to a packet.
  std::size_t usual_packed_bytes = 0;  ///< An estimate, by which the schedule is chosen.
  std::size_t scratch_bytes = 0;
  std::uint64_t codec = 0;  ///< Equal for frames that can share a packet.
  /// For a stream that is made of parts: a stretch of n bytes has at most `joints * (n / joint_span + 1)` joints.
  std::size_t joints = 0;
  std::uint64_t joint_span = UINT64_MAX;

  /// How many frames a stretch of so many decoded bytes can touch.
  [[nodiscard]] std::size_t most_frames(std::size_t bytes) const {
    const std::size_t parts = joints * (bytes / joint_span + 1) + 1;
    return (bytes + parts * (2 * decoded_bytes - 2)) / decoded_bytes;
  }
  bool operator==(const frame_sizes&) const = default;
};

/// One of the sources, or a range of one, that follow each other in a stream.
struct framed_part {
  std::optional<frame_sizes> frames;
  std::uint64_t bytes = 0;
};

/// Those of the whole stream. Nothing if the parts cannot share packets, or are much shorter than their frames.
std::optional<frame_sizes> joined_sizes(std::span<const framed_part> parts);

/// What crosses the link in place of a stretch of a source: the frames that it touches, as they are stored.
class packet {
 public:
  virtual ~packet() = default;

  /// Lets the stretch go on with that of `next`, whose source has `joined_sizes` with this one's.
  virtual void append(std::unique_ptr<packet> next) = 0;
  /// Keeps something alive for as long as the packet lives, such as the source that it reads.
  virtual void hold(std::shared_ptr<const void> needed) = 0;

  [[nodiscard]] virtual std::size_t size() const = 0;
  /// Several threads call it at once.
  virtual void read_at(std::size_t offset, std::span<std::byte> into) const = 0;
  /// Decodes the copy of the packet in the call's first buffer, and writes the stretch to its second. Damage goes to
  /// the call's `fault`, with a frame's index as the position. It does not use the source.
  virtual void decode(const detail::call& with, bool on_gpu) const = 0;
  /// The reason for such a fault, which names the frame.
  [[nodiscard]] virtual std::string describe_fault(std::uint64_t frame, unsigned code) const = 0;
};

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

/// How a device compresses an output's frames, which start at multiples of their size.
struct frame_encoder {
  /// The call's buffers are the frames, room for each at multiples of `most_packed_bytes`, and a `uint32_t` for the
  /// size of each.
  using function = void(const frame_sizes& sizes, std::size_t frames, const detail::call& with, bool on_gpu);

  frame_sizes sizes;
  function* encode = nullptr;

  /// The frames that lie wholly within a stretch of bytes.
  [[nodiscard]] extent frames_within(extent bytes) const {
    const std::uint64_t first = (bytes.position + sizes.decoded_bytes - 1) / sizes.decoded_bytes;
    const std::uint64_t end = (bytes.position + bytes.count) / sizes.decoded_bytes;
    return {first, end > first ? end - first : 0};
  }
  bool operator==(const frame_encoder&) const = default;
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
