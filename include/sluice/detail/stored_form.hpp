#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>

#include "sluice/detail/packet.hpp"
#include "sluice/runtime/endpoint.hpp"

namespace sluice::detail {

/// A source's bytes before they are decoded.
class stored_form {
 public:
  /// That of one of sluice's own sources of compressed data, and otherwise null. It lives as long as the source.
  [[nodiscard]] static stored_form* of(source& from) { return from.compressed_form(); }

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
  /// forgets what lies before `offset`.
  [[nodiscard]] virtual std::unique_ptr<const packet> pack(std::uint64_t offset, std::size_t bytes) = 0;

 protected:
  ~stored_form() = default;
};

}  // namespace sluice::detail
