#pragma once

#include "sluice/io/reader.hpp"
#include "sluice/net/socket.hpp"
#include "sluice/open/sources.hpp"

namespace sluice::detail {

/// What `open` puts together from other sources.
class opened_reader final : public forwarding<io::reader> {
 public:
  /// `like` says all but the length. `bytes` must keep the socket alive.
  opened_reader(std::shared_ptr<source> bytes, io::stream_format like, net::socket_source* its_socket = nullptr,
                std::vector<std::string> own_notices = {})
      : forwarding(std::move(bytes)), socket(its_socket), format_(std::move(like)), notices_(std::move(own_notices)) {
    const std::optional<std::uint64_t> known = inner().size();
    if (!known && !format_.shape) return;
    if (!format_.shape) format_.shape.emplace(format_.channels > 1 ? 2 : 1, format_.channels);
    if (format_.shape->empty()) format_.shape->emplace_back();
    format_.shape->front() = known ? *known / format_.frame_bytes() : io::unknown_length;
  }

  [[nodiscard]] const io::stream_format& format() const override { return format_; }
  [[nodiscard]] std::vector<std::string> notices() const override {
    std::vector<std::string> all = inner().notices();
    all.insert(all.begin(), notices_.begin(), notices_.end());
    return all;
  }

  net::socket_source* const socket;

 private:
  io::stream_format format_;
  std::vector<std::string> notices_;
};

}  // namespace sluice::detail
