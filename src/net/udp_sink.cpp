#include <poll.h>
#include <sys/socket.h>

#include <algorithm>

#include "net/ending.hpp"
#include "net/open.hpp"
#include "net/sequence.hpp"

namespace sluice::net::detail {
namespace {

class udp_sink final : public socket_sink {
 public:
  udp_sink(const url& where, const sink_options& options)
      : layout_(options.layout),
        name_(to_string(where)),
        socket_(connect_to(where, {})),
        datagram_(layout_.header_bytes + options.payload_bytes),
        used_bytes_(layout_.header_bytes) {}

  void write(std::span<const std::byte> bytes, const std::stop_token& stop) override {
    while (!bytes.empty()) {
      const std::size_t count = std::min(bytes.size(), datagram_.size() - used_bytes_);
      std::copy_n(bytes.data(), count, datagram_.data() + used_bytes_);
      bytes = bytes.subspan(count);
      used_bytes_ += count;
      if (used_bytes_ == datagram_.size()) send(stop);
    }
  }

  void close(const std::stop_token& stop) override {
    if (used_bytes_ > layout_.header_bytes) send(stop);
  }

  [[nodiscard]] std::uint16_t port() const override { return local_address(socket_).port; }

 private:
  void send(const std::stop_token& stop) {
    if (layout_.sequence) encode(*layout_.sequence, number_, datagram_);
    while (::send(socket_.get(), datagram_.data(), used_bytes_, 0) < 0) {
      if (!try_again()) throw_errno("write to", name_);
      waiter_.wait_or_cancel(socket_, POLLOUT, stop);
    }
    if (layout_.sequence) number_ = successor(*layout_.sequence, number_);
    used_bytes_ = layout_.header_bytes;
  }

  packet_layout layout_;
  std::string name_;
  file_descriptor socket_;
  waiter waiter_;
  std::vector<std::byte> datagram_;
  std::size_t used_bytes_;
  std::uint64_t number_ = 0;
};

}  // namespace

std::unique_ptr<socket_sink> open_udp_sink(const url& where, const sink_options& options) {
  const auto& [header_bytes, sequence] = options.layout;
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
