#include "net/udp_port.hpp"

#include <fmt/core.h>
#include <linux/sock_diag.h>
#include <netinet/udp.h>

#include <algorithm>
#include <climits>
#include <cstring>

namespace sluice::net::detail {
namespace {

constexpr std::size_t message_room_bytes = std::size_t{1} << 16U;
/// The extra keeps the buffers from sharing the same few sets of the cache.
constexpr std::size_t message_stride_bytes = message_room_bytes + 4096 + 192;
/// What one call receives should stay in the core's cache.
constexpr std::size_t batch_bytes = std::size_t{512} << 10U;
constexpr std::size_t most_places = 64;
constexpr double buffered_seconds = 0.1;
constexpr std::size_t most_buffer_bytes = INT_MAX / 2;

std::size_t buffer_needed(const source_options& options, std::size_t ports) {
  const double bytes = options.bytes_per_second.value_or(0) * buffered_seconds / static_cast<double>(ports);
  return static_cast<std::size_t>(std::min<double>(bytes, most_buffer_bytes));
}

void prepare_port(const file_descriptor& socket, const packet_layout& layout, std::size_t buffer_bytes) {
  // The second passes the system's limit, and does nothing without the right to.
  for (const int option : {SO_RCVBUF, SO_RCVBUFFORCE})
    prefer_option(socket, SOL_SOCKET, option, static_cast<int>(buffer_bytes));
  prefer_option(socket, SOL_SOCKET, SO_RXQ_OVFL, 1);
  // Without numbers, a loss is placed by the kernel's count of drops, which takes coalesced datagrams for one.
  layout.is_numbered() ? prefer_option(socket, SOL_UDP, UDP_GRO, 1)
                       : prefer_option(socket, SOL_SOCKET, SO_TIMESTAMP, 1);
}

/// Linux doubles what it grants, for its own bookkeeping.
std::size_t buffer_granted(const file_descriptor& socket, std::string_view name) {
  int bytes = 0;
  socklen_t size = sizeof bytes;
  if (::getsockopt(socket.get(), SOL_SOCKET, SO_RCVBUF, &bytes, &size) != 0) throw_errno("listen on", name);
  return bytes / 2;
}

/// What the kernel says of a message, or zeros.
template <class T>
T note_in(msghdr& message, int level, int type) {
  T value{};
  for (cmsghdr* each = CMSG_FIRSTHDR(&message); each != nullptr; each = CMSG_NXTHDR(&message, each)) {
    if (each->cmsg_level == level && each->cmsg_type == type) std::memcpy(&value, CMSG_DATA(each), sizeof value);
  }
  return value;
}

}  // namespace

udp_port::udp_port(const url& where, const source_options& options, std::uint32_t index, std::size_t ports)
    : options_(options),
      name_(to_string(where)),
      index_(index),
      needed_bytes_(buffer_needed(options, ports)),
      asked_bytes_(std::clamp(options.receive_buffer_bytes, needed_bytes_, most_buffer_bytes)),
      socket_(
          bind_to(where, [&](const file_descriptor& socket) { prepare_port(socket, options.layout, asked_bytes_); })),
      granted_bytes_(buffer_granted(socket_, name_)),
      ending_(ports == 1 ? options.idle : std::nullopt),
      buffers_(std::make_unique_for_overwrite<std::byte[]>(most_batch_messages * message_stride_bytes)) {
  pieces_.reserve(3 * std::max(most_batch_messages, most_places));
}

std::byte* udp_port::buffer_of(std::size_t message) const { return &buffers_[message * message_stride_bytes]; }

/// Returns how many messages to ask for. Coalesced ones vary in length, so only one of those is scattered at a time.
std::size_t udp_port::lay_out(std::span<std::byte> scatter, std::size_t most_messages) {
  const std::size_t payload_bytes = payload_bytes_in(options_.layout, datagram_bytes_);
  const std::size_t fitting = payload_bytes != 0 ? scatter.size() / payload_bytes : 0;
  const bool is_coalesced = message_bytes_ > datagram_bytes_;
  std::size_t count = std::clamp<std::size_t>(batch_bytes / std::max<std::size_t>(message_bytes_, 1), 1, most_messages);
  if (!scatter.empty()) count = is_coalesced ? 1 : std::clamp<std::size_t>(fitting, 1, count);
  scatter_ = scatter.data();
  guessed_bytes_ = datagram_bytes_;
  places_ = std::min({fitting, most_places, is_coalesced ? message_room_bytes / datagram_bytes_ : 1});

  pieces_.clear();
  for (std::size_t message = 0; message < count; ++message) {
    const std::size_t first_piece = pieces_.size();
    std::size_t at = 0;
    for (std::size_t place = 0; place < places_; ++place) {
      const std::size_t hole = place * datagram_bytes_ + options_.layout.header_bytes;
      pieces_.push_back({buffer_of(message) + at, hole - at});
      pieces_.push_back({scatter_ + (message * places_ + place) * payload_bytes, payload_bytes});
      at = hole + payload_bytes;
    }
    pieces_.push_back({buffer_of(message) + at, message_room_bytes - at});
    auto& [control, sender] = notes_[message];
    messages_[message].msg_hdr = {.msg_name = &sender,
                                  .msg_namelen = sizeof sender,
                                  .msg_iov = &pieces_[first_piece],
                                  .msg_iovlen = pieces_.size() - first_piece,
                                  .msg_control = control.data(),
                                  .msg_controllen = control.size()};
  }
  return count;
}

bool udp_port::receive(std::span<std::byte> scatter, std::uint64_t most_messages) {
  // Each message costs the kernel over 256 bytes of the buffer, so a fast sender cannot put off the end.
  if (!messages_to_end_ && ending_.requested()) messages_to_end_ = 2 * granted_bytes_ / 256 + 1;
  most_messages = std::min({most_messages, messages_to_end_.value_or(most_messages), most_batch_messages});
  if (most_messages == 0) return false;
  const int received =
      ::recvmmsg(socket_.get(), messages_.data(), lay_out(scatter, most_messages), MSG_DONTWAIT, nullptr);
  if (received < 0 && !try_again()) throw_errno("read from", name_);
  if (messages_to_end_) *messages_to_end_ = received > 0 ? *messages_to_end_ - received : 0;
  queue_.clear();
  front_ = 0;
  for (int message = 0; message < received; ++message) split(message);
  return received > 0;
}

void udp_port::split(std::size_t message) {
  msghdr& header = messages_[message].msg_hdr;
  const std::size_t bytes = messages_[message].msg_len;
  const auto coalesced_bytes = static_cast<std::size_t>(note_in<int>(header, SOL_UDP, UDP_GRO));
  const std::size_t each_bytes = coalesced_bytes != 0 ? std::min(coalesced_bytes, bytes) : bytes;
  // Datagrams queued from two cores at once can carry their counts out of order.
  drops_ += std::max(static_cast<std::int32_t>(note_in<std::uint32_t>(header, SOL_SOCKET, SO_RXQ_OVFL) - drops_), 0);
  const auto stamp = note_in<timeval>(header, SOL_SOCKET, SCM_TIMESTAMP);

  const std::size_t header_bytes = options_.layout.header_bytes;
  const std::size_t guessed_payload = payload_bytes_in(options_.layout, guessed_bytes_);
  const auto scattered = [&](std::size_t place) { return scatter_ + (message * places_ + place) * guessed_payload; };
  const bool is_as_guessed = each_bytes == bytes ? bytes <= guessed_bytes_ : each_bytes == guessed_bytes_;
  for (std::size_t place = 0; !is_as_guessed && place < places_; ++place) {
    const std::size_t hole = place * guessed_bytes_ + header_bytes;
    if (hole < bytes) std::memcpy(buffer_of(message) + hole, scattered(place), std::min(guessed_payload, bytes - hole));
  }
  for (std::size_t place = 0, at = 0; place == 0 || at < bytes; ++place, at += each_bytes) {
    const std::span whole(buffer_of(message) + at, std::min(each_bytes, bytes - at));
    datagram taken = take_apart(options_, whole, is_as_guessed && place < places_ ? scattered(place) : nullptr);
    if ((header.msg_flags & MSG_TRUNC) != 0 && whole.size() < each_bytes) taken.rejected_as = &counters::malformed;
    taken.port = index_;
    taken.sender = {reinterpret_cast<const char*>(&notes_[message].sender), header.msg_namelen};
    taken.stamp = std::chrono::seconds(stamp.tv_sec) + std::chrono::microseconds(stamp.tv_usec);
    taken.drops_before = drops_;
    queue_.push_back({taken, whole.data() + std::min(header_bytes, whole.size())});
  }
  if (payload_bytes_in(options_.layout, each_bytes) == 0) return;
  message_bytes_ = bytes;
  datagram_bytes_ = each_bytes;
}

void udp_port::gather() {
  if (std::exchange(places_, 0) == 0) return;
  for (auto& [taken, hole] : std::span(queue_).subspan(front_)) {
    if (taken.payload.data() != hole) std::ranges::copy(taken.payload, hole);
    taken.payload = {hole, taken.payload.size()};
  }
}

bool udp_port::has_queued() const {
  pollfd watched{socket_.get(), POLLIN, 0};
  return ::poll(&watched, 1, 0) != 0;
}

std::uint64_t udp_port::drops_now(std::uint64_t known) const {
  std::array<std::uint32_t, SK_MEMINFO_VARS> facts{};
  socklen_t size = sizeof facts;
  if (::getsockopt(socket_.get(), SOL_SOCKET, SO_MEMINFO, facts.data(), &size) != 0) return known;
  return known + static_cast<std::uint32_t>(facts[SK_MEMINFO_DROPS] - known);
}

std::string udp_port::advice() const {
  if (granted_bytes_ >= asked_bytes_) {
    return fmt::format("its {} bytes were not enough, so give it a larger one, more ports or a faster pipeline",
                       granted_bytes_);
  }
  return fmt::format("Linux granted {} of the {} bytes asked for, so run `sysctl -w net.core.rmem_max={}`",
                     granted_bytes_, asked_bytes_, asked_bytes_);
}

}  // namespace sluice::net::detail
