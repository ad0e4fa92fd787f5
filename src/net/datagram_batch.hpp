#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "net/socket_calls.hpp"
#include "sluice/net/layout.hpp"

namespace sluice::net::detail {

/// The datagrams of one `recvmmsg` call, as a queue.
///
/// Payloads are scattered into the reader's buffer on the guess that each is as long as the last one seen, so that
/// a regular stream needs no copy. Headers, and whatever exceeds the guess, land in a private buffer for each
/// datagram, which leaves room between the two for `gather` to make the datagram whole.
class datagram_batch {
 public:
  static constexpr std::size_t capacity = 64;

  explicit datagram_batch(std::size_t header_bytes);

  /// Refills the empty queue with at most `limit` datagrams, without waiting, and returns how many.
  /// Call `gather` before writing to `into` or letting go of it.
  std::size_t receive(const file_descriptor& socket, std::string_view name, std::span<std::byte> into,
                      std::uint64_t limit);

  /// Copies the payloads still queued out of the reader's buffer.
  void gather();

  [[nodiscard]] bool empty() const { return front_ == count_; }
  void pop();

  // These describe the datagram at the front.

  [[nodiscard]] std::size_t size_bytes() const { return messages_[front_].msg_len; }
  /// Needs the datagram to be long enough.
  [[nodiscard]] std::uint64_t number(const sequence_field& field) const;
  /// Needs a whole header. `std::nullopt` if the payload lies in two pieces, which `gather` cures.
  [[nodiscard]] std::optional<std::span<const std::byte>> payload() const;
  /// How many datagrams the kernel had dropped when it queued this one, modulo 2^32.
  [[nodiscard]] std::uint32_t drops_before() const;
  /// The sender's address, as its bytes.
  [[nodiscard]] std::string_view sender() const;
  /// When the kernel got it, if the socket has `SO_TIMESTAMP`.
  [[nodiscard]] std::chrono::microseconds arrival() const;

 private:
  struct slot {
    std::array<iovec, 3> pieces;
    alignas(cmsghdr) std::array<std::byte, CMSG_SPACE(sizeof(std::uint32_t)) + CMSG_SPACE(sizeof(timeval))> control;
    sockaddr_in6 sender;
  };

  /// What the kernel says of the datagram at the front, or zeros.
  template <class T>
  [[nodiscard]] T note(int type) const;
  [[nodiscard]] std::byte* private_buffer(std::size_t index) const;
  [[nodiscard]] std::size_t payload_bytes(std::size_t index) const;

  std::size_t header_bytes_;
  std::unique_ptr<std::byte[]> memory_;
  std::array<mmsghdr, capacity> messages_{};
  std::array<slot, capacity> slots_{};
  std::size_t front_ = 0;
  std::size_t count_ = 0;
  std::size_t guess_bytes_ = 0;
  std::byte* scattered_ = nullptr;  // the reader's buffer
  std::size_t stride_bytes_ = 0;    // what each datagram has of it; 0 once gathered
};

}  // namespace sluice::net::detail
