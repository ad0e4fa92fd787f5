#include "net/ip_packets.hpp"

#include <netinet/in.h>

#include <algorithm>

namespace sluice::net::detail {
namespace {

constexpr std::size_t udp_header_bytes = 8;
constexpr std::size_t fragment_block_bytes = 8;
constexpr std::size_t most_fragmented = 256;
constexpr std::chrono::seconds fragment_lifetime(30);

unsigned byte_at(std::span<const std::byte> bytes, std::size_t offset) {
  return std::to_integer<unsigned>(bytes[offset]);
}

}  // namespace

std::optional<ip_packets::ip_payload> ip_packets::in_version_4(std::span<const std::byte> packet) {
  if (packet.size() < 20 || byte_at(packet, 9) != IPPROTO_UDP) return std::nullopt;
  const std::size_t start = std::size_t{4} * (byte_at(packet, 0) & 0xFU);
  const std::size_t length = word_at(packet, 2);
  if (start < 20 || start > std::min(length, packet.size())) return std::nullopt;
  return ip_payload{.addresses = packet.subspan(12, 8),
                    .bytes = packet.first(std::min(length, packet.size())).subspan(start),
                    .identity = word_at(packet, 4),
                    .offset = (word_at(packet, 6) & 0x1FFFU) * fragment_block_bytes,
                    .has_more = (word_at(packet, 6) & 0x2000U) != 0,
                    .is_cut_off = length > packet.size()};
}

std::optional<ip_packets::ip_payload> ip_packets::in_version_6(std::span<const std::byte> packet) {
  if (packet.size() < 40) return std::nullopt;
  const std::size_t length = 40 + word_at(packet, 4);
  ip_payload found{.addresses = packet.subspan(8, 32),
                   .bytes = packet.first(std::min(length, packet.size())).subspan(40),
                   .is_cut_off = length > packet.size()};
  for (unsigned next = byte_at(packet, 6); next != IPPROTO_UDP;) {
    const bool is_known = next == IPPROTO_HOPOPTS || next == IPPROTO_ROUTING || next == IPPROTO_DSTOPTS;
    if ((!is_known && next != IPPROTO_FRAGMENT) || found.bytes.size() < 8) return std::nullopt;
    const std::size_t header_bytes = is_known ? std::size_t{8} * (byte_at(found.bytes, 1) + 1) : 8;
    if (header_bytes > found.bytes.size()) return std::nullopt;
    if (!is_known) {
      if (byte_at(found.bytes, 0) != IPPROTO_UDP) return std::nullopt;
      found.offset = word_at(found.bytes, 2) & ~7U;
      found.has_more = (word_at(found.bytes, 2) & 1U) != 0;
      found.identity = word_at(found.bytes, 4) << 16U | word_at(found.bytes, 6);
    }
    next = byte_at(found.bytes, 0);
    found.bytes = found.bytes.subspan(header_bytes);
  }
  return found;
}

/// Adds a fragment. If that was the last to come, the datagram is in `whole_`.
bool ip_packets::completes(const ip_payload& fragment, std::chrono::microseconds time) {
  const std::size_t end = fragment.offset + fragment.bytes.size();
  if (end > UINT16_MAX || (fragment.has_more && end % fragment_block_bytes != 0)) return false;
  // An identity has 16 bits, so what has waited through many others must not be completed by a later datagram's.
  const auto is_stale = [&](const fragmented& each) {
    return time - each.begun > fragment_lifetime || begun_count_ - each.serial > most_fragmented;
  };
  for (; !fragmented_.empty() && is_stale(fragmented_.front()); fragmented_.pop_front()) ++abandoned_;
  auto found = std::ranges::find_if(fragmented_, [&](const fragmented& each) {
    return each.identity == fragment.identity && std::ranges::equal(each.addresses, fragment.addresses);
  });
  if (found == fragmented_.end()) {
    found = fragmented_.insert(found, {.addresses = {fragment.addresses.begin(), fragment.addresses.end()},
                                       .identity = fragment.identity,
                                       .begun = time,
                                       .serial = begun_count_++});
  }
  const auto blocks_in = [](std::size_t bytes) { return (bytes + fragment_block_bytes - 1) / fragment_block_bytes; };
  found->bytes.resize(std::max(found->bytes.size(), end));
  found->has_block.resize(blocks_in(found->bytes.size()));
  std::ranges::copy(fragment.bytes, found->bytes.data() + fragment.offset);
  for (std::size_t block = blocks_in(fragment.offset); block < blocks_in(end); ++block) found->has_block[block] = true;
  if (!fragment.has_more) found->length = end;
  if (found->length != found->bytes.size() || std::ranges::count(found->has_block, false) != 0) return false;
  whole_ = std::move(found->bytes);
  fragmented_.erase(found);
  return true;
}

std::optional<ip_packets::udp_datagram> ip_packets::find(std::span<const std::byte> packet,
                                                         std::chrono::microseconds time) {
  const unsigned version = packet.empty() ? 0 : byte_at(packet, 0) >> 4U;
  const std::optional<ip_payload> inner = version == 4   ? in_version_4(packet)
                                          : version == 6 ? in_version_6(packet)
                                                         : std::nullopt;
  if (!inner || (inner->is_cut_off && inner->offset != 0)) return std::nullopt;
  std::span bytes = inner->bytes;
  if (!inner->is_cut_off && (inner->has_more || inner->offset != 0)) {
    if (!completes(*inner, time)) return std::nullopt;
    bytes = whole_;
  }
  if (bytes.size() < udp_header_bytes || word_at(bytes, 4) < udp_header_bytes) return std::nullopt;
  const std::size_t length = word_at(bytes, 4);
  sender_.assign(reinterpret_cast<const char*>(inner->addresses.data()), inner->addresses.size() / 2);
  sender_.append(reinterpret_cast<const char*>(bytes.data()), 2);
  return udp_datagram{.port = static_cast<std::uint16_t>(word_at(bytes, 2)),
                      .sender = sender_,
                      .bytes = bytes.first(std::min(length, bytes.size())).subspan(udp_header_bytes),
                      .is_cut_off = length > bytes.size()};
}

}  // namespace sluice::net::detail
