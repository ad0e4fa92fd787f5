#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace sluice::net::detail {

/// Finds the UDP datagrams in captured IPv4 and IPv6 packets, and puts those together that were sent in fragments.
class ip_packets {
 public:
  struct udp_datagram {
    std::uint16_t port = 0;            ///< Its destination.
    std::string_view sender;           ///< The address and the port, as bytes.
    std::span<const std::byte> bytes;  ///< They and the sender last until the next call.
    bool is_cut_off = false;           ///< The capture has only its start.
  };

  /// Nothing for a packet that is of another kind, is damaged, or is a fragment that completes no datagram.
  std::optional<udp_datagram> find(std::span<const std::byte> packet, std::chrono::microseconds time);

  /// How many datagrams have lacked a fragment so far.
  [[nodiscard]] std::uint64_t unfinished() const { return abandoned_ + fragmented_.size(); }

 private:
  struct ip_payload {
    std::span<const std::byte> addresses;  // The source's, then the destination's.
    std::span<const std::byte> bytes;      // As far as they were captured.
    std::uint32_t identity = 0;
    std::size_t offset = 0;
    bool has_more = false;
    bool is_cut_off = false;
  };

  struct fragmented {
    std::vector<std::byte> addresses;
    std::uint32_t identity = 0;
    std::chrono::microseconds begun{0};
    std::uint64_t serial = 0;
    std::vector<std::byte> bytes;
    std::vector<bool> has_block;  // Fragments start at multiples of eight bytes.
    std::optional<std::size_t> length;
  };

  static std::optional<ip_payload> in_version_4(std::span<const std::byte> packet);
  static std::optional<ip_payload> in_version_6(std::span<const std::byte> packet);
  bool completes(const ip_payload& fragment, std::chrono::microseconds time);

  std::deque<fragmented> fragmented_;
  std::vector<std::byte> whole_;
  std::string sender_;
  std::uint64_t begun_count_ = 0;
  std::uint64_t abandoned_ = 0;
};

/// The big-endian number in two bytes.
inline unsigned word_at(std::span<const std::byte> bytes, std::size_t offset) {
  return std::to_integer<unsigned>(bytes[offset]) << 8U | std::to_integer<unsigned>(bytes[offset + 1]);
}

}  // namespace sluice::net::detail
