#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include <array>
#include <memory>
#include <vector>

#include "net/datagram.hpp"
#include "net/ending.hpp"

namespace sluice::net::detail {

/// A bound UDP socket, and the datagrams of its latest `recvmmsg` call as a queue. One thread reads it.
///
/// Each message has a buffer for all of it, and with `UDP_GRO` may hold many datagrams of one length. Their payloads
/// can be scattered into the reader's memory instead, on the guess that they are as long as those before. That leaves
/// holes in the buffer, which `gather` fills if the guess was wrong.
class udp_port {
 public:
  /// `options` must outlive it. `index` is its place among the source's `ports`.
  udp_port(const url& where, const source_options& options, std::uint32_t index, std::size_t ports);

  /// Refills the empty queue without waiting, and returns false if nothing came. Call `gather` before writing to
  /// `scatter` or letting go of it.
  bool receive(std::span<std::byte> scatter, std::uint64_t most_messages);
  /// Copies the payloads that are still queued out of the reader's memory.
  void gather();

  [[nodiscard]] bool empty() const { return front_ == queue_.size(); }
  [[nodiscard]] datagram& front() { return queue_[front_].taken; }
  void pop() { ++front_; }

  /// Sleeps until there is something to receive, or a reason to look at the deadline, `stop` or the ending.
  void wait(clock::time_point deadline, const std::stop_token& stop) { ending_.wait(socket_, deadline, stop); }
  [[nodiscard]] detail::ending& ending() { return ending_; }
  /// Whether the end was requested, and `receive` has had all that could have been queued by then.
  [[nodiscard]] bool has_ended() const { return messages_to_end_ == 0U; }
  /// True once, after a `receive` that showed the first drop.
  [[nodiscard]] bool take_first_drop() { return drops_ != 0 && !std::exchange(has_told_drop_, true); }

  // Any thread may call the rest.

  [[nodiscard]] std::uint16_t number() const { return local_address(socket_).port; }
  [[nodiscard]] bool has_queued() const;
  /// The drops so far, given that there were `known` at some earlier time. The kernel's count has 32 bits.
  [[nodiscard]] std::uint64_t drops_now(std::uint64_t known) const;
  /// Whether the buffer is too small for the stated rate.
  [[nodiscard]] bool is_short_of_buffer() const { return granted_bytes_ < needed_bytes_; }
  /// What to do about drops.
  [[nodiscard]] std::string advice() const;

 private:
  static constexpr std::size_t most_batch_messages = 64;

  struct message_notes {
    alignas(cmsghdr) std::array<std::byte, 2 * CMSG_SPACE(sizeof(int)) + CMSG_SPACE(sizeof(timeval))> control;
    sockaddr_in6 sender;
  };
  struct queued {
    datagram taken;
    std::byte* hole;  // Where its payload belongs in the message's buffer.
  };

  [[nodiscard]] std::byte* buffer_of(std::size_t message) const;
  std::size_t lay_out(std::span<std::byte> scatter, std::size_t most_messages);
  void split(std::size_t message);

  const source_options& options_;
  std::string name_;
  std::uint32_t index_;
  std::size_t needed_bytes_;
  std::size_t asked_bytes_;
  file_descriptor socket_;
  std::size_t granted_bytes_;
  detail::ending ending_;
  std::optional<std::uint64_t> messages_to_end_;
  std::uint64_t drops_ = 0;
  bool has_told_drop_ = false;

  std::unique_ptr<std::byte[]> buffers_;
  std::array<mmsghdr, most_batch_messages> messages_{};
  std::array<message_notes, most_batch_messages> notes_{};
  std::vector<iovec> pieces_;
  std::vector<queued> queue_;
  std::size_t front_ = 0;

  // Of the latest message, which is the guess for the next.
  std::size_t message_bytes_ = 0;
  std::size_t datagram_bytes_ = 0;
  // How the latest call was scattered.
  std::byte* scatter_ = nullptr;
  std::size_t guessed_bytes_ = 0;
  std::size_t places_ = 0;  // For each message.
};

}  // namespace sluice::net::detail
