#pragma once

// What a plan knows of compressed data.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "sluice/device/call.hpp"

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
    const std::uint64_t end = bytes.end() / sizes.decoded_bytes;
    return {first, end > first ? end - first : 0};
  }
  bool operator==(const frame_encoder&) const = default;
};

}  // namespace sluice
