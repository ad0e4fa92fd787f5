#include <netinet/udp.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>

#include "net/ending.hpp"
#include "net/open.hpp"
#include "net/sequence.hpp"

namespace sluice::net::detail {
namespace {

/// What one call may carry, so that the kernel cuts it into datagrams (`UDP_SEGMENT`).
constexpr std::size_t most_segments = 64;
constexpr std::size_t most_segmented_bytes = 65'507;

/// Sends many datagrams with each call, straight from the caller's bytes.
class udp_sink final : public socket_sink {
 public:
  udp_sink(const url& where, const sink_options& options)
      : layout_(options.layout),
        payload_bytes_(options.payload_bytes),
        name_(to_string(where)),
        socket_(connect_to(where, {})),
        segments_(std::clamp<std::size_t>(most_segmented_bytes / datagram_bytes(), 1, most_segments)),
        headers_(segments_ * layout_.header_bytes) {
    const auto size = static_cast<int>(datagram_bytes());
    if (segments_ > 1 && ::setsockopt(socket_.get(), SOL_UDP, UDP_SEGMENT, &size, sizeof size) != 0) segments_ = 1;
  }

  void write(std::span<const std::byte> bytes, const std::stop_token& stop) override {
    if (!begun_.empty()) {
      const std::span more = bytes.first(std::min(bytes.size(), payload_bytes_ - begun_.size()));
      begun_.insert(begun_.end(), more.begin(), more.end());
      bytes = bytes.subspan(more.size());
      if (begun_.size() < payload_bytes_) return;
      send(begun_, stop);
    }
    const std::span rest = bytes.last(bytes.size() % payload_bytes_);
    begun_.clear();
    send(bytes.first(bytes.size() - rest.size()), stop);
    begun_.assign(rest.begin(), rest.end());
  }

  void close(const std::stop_token& stop) override {
    // A refusal shows at the next call, and the last one may have carried all of the stream.
    if (const int code = sent_several_ ? take_error(socket_) : 0; code != 0) throw_errno("write to", name_, code);
    send(begun_, stop);
    begun_.clear();
  }

  [[nodiscard]] std::uint16_t port() const override { return local_address(socket_).port; }

 private:
  [[nodiscard]] std::size_t datagram_bytes() const { return layout_.header_bytes + payload_bytes_; }

  void send(std::span<const std::byte> payloads, const std::stop_token& stop) {
    while (!payloads.empty()) {
      std::array<iovec, 2 * most_segments> pieces;
      std::span rest = payloads;
      std::uint64_t number = number_;
      std::size_t count = 0;
      for (; count < segments_ && !rest.empty(); ++count) {
        const std::span header = std::span(headers_).subspan(count * layout_.header_bytes, layout_.header_bytes);
        if (layout_.sequence) {
          encode(*layout_.sequence, number, header);
          number = successor(*layout_.sequence, number);
        }
        pieces[2 * count] = {header.data(), header.size()};
        pieces[2 * count + 1] = {const_cast<std::byte*>(rest.data()), std::min(rest.size(), payload_bytes_)};
        rest = rest.subspan(pieces[2 * count + 1].iov_len);
      }
      const msghdr message{.msg_iov = pieces.data(), .msg_iovlen = 2 * count};
      if (::sendmsg(socket_.get(), &message, 0) >= 0) {
        payloads = rest;
        number_ = number;
        sent_several_ = count > 1;
      } else if (segments_ > 1 && (errno == EINVAL || errno == EMSGSIZE || errno == EIO)) {
        // The datagrams are longer than the route's MTU, or its device cannot compute their checksums.
        segments_ = 1;
        prefer_option(socket_, SOL_UDP, UDP_SEGMENT, 0);
      } else if (try_again()) {
        waiter_.wait_or_cancel(socket_, POLLOUT, stop);
      } else {
        throw_errno("write to", name_);
      }
    }
  }

  packet_layout layout_;
  std::size_t payload_bytes_;
  std::string name_;
  file_descriptor socket_;
  waiter waiter_;
  std::size_t segments_;
  std::vector<std::byte> headers_;
  std::vector<std::byte> begun_;  // Less than a payload.
  std::uint64_t number_ = 0;
  bool sent_several_ = false;
};

}  // namespace

std::unique_ptr<socket_sink> open_udp_sink(const url& where, const sink_options& options) {
  const auto& [header_bytes, sequence, part, numbers, trailer_bytes] = options.layout;
  if (part || numbers || trailer_bytes != 0)
    throw usage_error("a sink's datagrams have a header and a sequence number, and no more");
  if (options.payload_bytes == 0 || options.payload_bytes > max_datagram_bytes - header_bytes) {
    throw usage_error("a datagram's payload must be 1 to " + std::to_string(max_datagram_bytes - header_bytes) +
                      " bytes, not " + std::to_string(options.payload_bytes));
  }
  if (sequence && sequence->offset_bytes + sequence->width_bytes > header_bytes) {
    throw usage_error("the sequence number would overwrite samples: it needs a header of " +
                      std::to_string(sequence->offset_bytes + sequence->width_bytes) + " bytes");
  }
  return std::make_unique<udp_sink>(where, options);
}

}  // namespace sluice::net::detail
