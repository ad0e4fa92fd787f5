#pragma once

// All that a plan knows of compressed input. The codecs are the source's business.

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "sluice/device/call.hpp"

namespace sluice::detail {

/// The sizes of one frame, for a source whose frames a device can decode.
struct frame_sizes {
  std::size_t decoded_bytes = 0;
  std::size_t most_packed_bytes = 0;   ///< What it can add to a packet.
  std::size_t usual_packed_bytes = 0;  ///< An estimate, by which the schedule is chosen.
  std::size_t scratch_bytes = 0;

  /// How many frames a stretch of so many decoded bytes can touch.
  [[nodiscard]] std::size_t most_frames(std::size_t bytes) const {
    return (bytes + 2 * decoded_bytes - 2) / decoded_bytes;
  }
  bool operator==(const frame_sizes&) const = default;
};

/// What crosses the link in place of a stretch of a source: the frames that it touches, as they are stored.
class packet {
 public:
  virtual ~packet() = default;

  [[nodiscard]] virtual std::size_t size() const = 0;
  /// Several threads call it at once.
  virtual void read_at(std::size_t offset, std::span<std::byte> into) const = 0;
  /// Decodes the copy of the packet in the call's first buffer, and writes the stretch to its second. Damage goes to
  /// the call's `fault`, with a frame's number as the position. It does not use the source.
  virtual void decode(const call& with, bool on_gpu) const = 0;
  /// The reason for such a fault, which names the frame.
  [[nodiscard]] virtual std::string describe_fault(std::uint64_t frame, unsigned code) const = 0;
};

}  // namespace sluice::detail
