#pragma once

// Sources of compressed frames from a container or a feed of your own. The frames cross the link as they are wherever a
// kernel can decode them.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "sluice/io/sample_type.hpp"
#include "sluice/runtime/endpoint.hpp"

namespace sluice::stores {

enum class frame_codec : std::uint8_t {
  bitshuffle_lz4,  ///< Each frame is one chunk of HDF5's filter 32008.
  blosc_lz4,       ///< Each is a buffer of Blosc 1 with LZ4, and either shuffle or none.
};

/// What each frame decodes to. A frame need not be a whole number of a pipeline's items.
struct frame_format {
  io::stored_type type;
  std::size_t values = 0;        ///< At most 1 GiB of them.
  std::size_t block_values = 0;  ///< A multiple of 8, or 0 for bitshuffle's usual 8 KiB. Blosc states its own.
  frame_codec codec = frame_codec::bitshuffle_lz4;
};

/// Frames that can be read in any order. Several threads call it at once, and any function may throw.
class frame_store {
 public:
  struct place {
    std::uint64_t offset = 0;  ///< It means nothing to sluice, which only hands it back.
    std::size_t bytes = 0;
    bool plain = false;                 ///< The frame is stored as its values, uncompressed.
    std::uint32_t skipped_filters = 0;  ///< In a container with several filters, a bit for each that was not applied.
  };

  virtual ~frame_store() = default;

  [[nodiscard]] virtual std::uint64_t count() const = 0;
  [[nodiscard]] virtual place find(std::uint64_t frame) = 0;
  /// Fills `into` from a frame's stored bytes, of which the first `skip` are left out.
  virtual void read(std::uint64_t frame, const place& found, std::size_t skip, std::span<std::byte> into) = 0;
  /// What an error calls a frame.
  [[nodiscard]] virtual std::string name(std::uint64_t frame) { return "frame " + std::to_string(frame); }
};

/// Frames that arrive in order, as from a socket. One thread calls it at a time.
class frame_feed {
 public:
  virtual ~frame_feed() = default;

  /// Puts the next frame at the start of `into`, which holds any valid one, and returns its size; `std::nullopt` is
  /// the end. Returns 0 once `deadline` passes or `stop` is requested. It is then called again with the same `into`,
  /// unchanged, so it may gather a frame there in parts.
  virtual std::optional<std::size_t> receive(std::span<std::byte> into, source::time_point deadline,
                                             const std::stop_token& stop) = 0;
};

/// The values of the frames, in native byte order. `stored` must outlive the source. Throws `usage_error` for a format
/// that cannot be.
std::unique_ptr<source> open_frames(frame_store& stored, const frame_format& format);
std::unique_ptr<source> open_frames(frame_feed& arriving, const frame_format& format);

}  // namespace sluice::stores
