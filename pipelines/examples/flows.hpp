#pragma once

#include <span>
#include <vector>

#include "sluice/flow/keyed.hpp"
#include "sluice/flow/pipeline.hpp"

namespace flows_job {

struct five_tuple {
  std::uint32_t source;
  std::uint32_t destination;
  std::uint16_t source_port;  ///< Zero unless the packet has the header of TCP or UDP.
  std::uint16_t destination_port;
  std::uint8_t protocol;

  bool operator==(const five_tuple&) const = default;
};

/// The packets of one 5-tuple in one second, and their bytes on the wire. Its start is in microseconds.
using flow = sluice::keyed_period<std::uint64_t, five_tuple>;
using pipeline = sluice::pipeline<sluice::in<char>, sluice::out<flow>>;

/// Gives the IPv4 flows in the bytes of a pcap file of Ethernet frames, with little-endian headers and times in
/// microseconds, as tcpdump writes it on a PC. Times may be up to 10 ms out of order.
pipeline define();
void by_plain_loop(std::span<const char> capture, std::vector<flow>& found);

/// Writes a capture of a million packets a second from 100,000 flows, of which a few have most, and returns the part of
/// `room` that it takes. At most `snapshot` bytes of a frame are kept.
std::span<char> make_up(std::span<char> room, std::uint32_t snapshot);

}  // namespace flows_job
