#include "net/datagram_batch.hpp"

#include <algorithm>
#include <cstring>

#include "net/sequence.hpp"

namespace sluice::net::detail {

datagram_batch::datagram_batch(std::size_t header_bytes)
    : header_bytes_(header_bytes),
      memory_(std::make_unique_for_overwrite<std::byte[]>(capacity * max_datagram_bytes)) {}

std::size_t datagram_batch::receive(const file_descriptor& socket, std::string_view name, std::span<std::byte> into,
                                    std::uint64_t limit) {
  // With no guess, or no room for it, one datagram takes the slow way, and the others wait for a better buffer.
  scattered_ = into.data();
  stride_bytes_ = guess_bytes_ <= into.size() ? guess_bytes_ : 0;
  const std::size_t fitting = stride_bytes_ > 0 ? into.size() / stride_bytes_ : 1;
  const auto wanted = std::min<std::uint64_t>({fitting, capacity, limit});
  const std::size_t excess_offset = header_bytes_ + stride_bytes_;
  for (std::size_t i = 0; i < wanted; ++i) {
    auto& [pieces, control, sender] = slots_[i];
    pieces = {{{private_buffer(i), header_bytes_},
               {scattered_ + i * stride_bytes_, stride_bytes_},
               {private_buffer(i) + excess_offset, max_datagram_bytes - excess_offset}}};
    messages_[i].msg_hdr = {.msg_name = &sender,
                            .msg_namelen = sizeof sender,
                            .msg_iov = pieces.data(),
                            .msg_iovlen = pieces.size(),
                            .msg_control = control.data(),
                            .msg_controllen = control.size()};
  }
  const int received = ::recvmmsg(socket.get(), messages_.data(), wanted, MSG_DONTWAIT, nullptr);
  if (received < 0 && !try_again()) throw_errno("read from", name);
  front_ = 0;
  count_ = std::max(received, 0);
  return count_;
}

void datagram_batch::gather() {
  for (std::size_t i = front_; i < count_ && stride_bytes_ > 0; ++i) {
    std::memcpy(private_buffer(i) + header_bytes_, scattered_ + i * stride_bytes_,
                std::min(payload_bytes(i), stride_bytes_));
  }
  stride_bytes_ = 0;
}

void datagram_batch::pop() {
  if (payload_bytes(front_) > 0) guess_bytes_ = payload_bytes(front_);
  ++front_;
}

std::uint64_t datagram_batch::number(const sequence_field& field) const {
  std::array<std::byte, sizeof(std::uint64_t)> bytes{};
  for (std::size_t i = 0; i < field.width_bytes; ++i) {
    const std::size_t offset = field.offset_bytes + i;
    const bool scattered = offset >= header_bytes_ && offset < header_bytes_ + stride_bytes_;
    bytes[i] = scattered ? scattered_[front_ * stride_bytes_ + offset - header_bytes_] : private_buffer(front_)[offset];
  }
  return decode(field, bytes);
}

std::optional<std::span<const std::byte>> datagram_batch::payload() const {
  const std::size_t size = payload_bytes(front_);
  if (stride_bytes_ == 0) return std::span(private_buffer(front_) + header_bytes_, size);
  if (size <= stride_bytes_) return std::span(scattered_ + front_ * stride_bytes_, size);
  return std::nullopt;
}

template <class T>
T datagram_batch::note(int type) const {
  T value{};
  auto* const message = const_cast<msghdr*>(&messages_[front_].msg_hdr);
  for (cmsghdr* each = CMSG_FIRSTHDR(message); each != nullptr; each = CMSG_NXTHDR(message, each)) {
    if (each->cmsg_level == SOL_SOCKET && each->cmsg_type == type) std::memcpy(&value, CMSG_DATA(each), sizeof value);
  }
  return value;
}

std::uint32_t datagram_batch::drops_before() const { return note<std::uint32_t>(SO_RXQ_OVFL); }

std::string_view datagram_batch::sender() const {
  return {reinterpret_cast<const char*>(&slots_[front_].sender), messages_[front_].msg_hdr.msg_namelen};
}

std::chrono::microseconds datagram_batch::arrival() const {
  const auto time = note<timeval>(SCM_TIMESTAMP);
  return std::chrono::seconds(time.tv_sec) + std::chrono::microseconds(time.tv_usec);
}

std::byte* datagram_batch::private_buffer(std::size_t index) const { return &memory_[index * max_datagram_bytes]; }

std::size_t datagram_batch::payload_bytes(std::size_t index) const {
  return std::max<std::size_t>(messages_[index].msg_len, header_bytes_) - header_bytes_;
}

}  // namespace sluice::net::detail
