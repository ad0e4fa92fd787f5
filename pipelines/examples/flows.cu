// The packets and bytes of each IPv4 5-tuple in each second, from the bytes of a packet capture.
#include "flows.hpp"

#include <algorithm>
#include <cstdio>
#include <map>
#include <random>
#include <unordered_map>

#include "sluice/flow/keys.hpp"
#include "sluice/flow/records.hpp"
#include "sluice/flow/text.hpp"

namespace flows_job {
namespace {

using std::uint16_t, std::uint32_t, std::uint64_t, std::uint8_t;

constexpr std::size_t file_header_bytes = 24;
constexpr std::size_t record_header_bytes = 16;
constexpr std::size_t longest_frame = 262'144;
constexpr std::int64_t second_us = 1'000'000;
constexpr std::int64_t lateness_us = 10'000;
constexpr uint16_t ipv4_type = 0x0800, vlan_type = 0x8100, ipv6_type = 0x86DD;
constexpr uint8_t icmp = 1, tcp = 6, udp = 17;

struct record_length {
  SLUICE_FN uint64_t operator()(sluice::text_view header) const {
    return record_header_bytes + header.little_endian<uint32_t>(8);
  }
};

/// The IPv4 packet in a record, or nothing.
SLUICE_FN sluice::text_view packet_in(sluice::text_view record) {
  sluice::text_view typed = record.substr(record_header_bytes + 12);
  if (typed.big_endian<uint16_t>(0) == vlan_type) typed = typed.substr(4);
  return typed.big_endian<uint16_t>(0) == ipv4_type ? typed.substr(2) : sluice::text_view();
}

struct is_ipv4 {
  SLUICE_FN bool operator()(sluice::text_view record) const { return packet_in(record).size() >= 20; }
};

struct five_tuple_of {
  SLUICE_FN five_tuple operator()(sluice::text_view record) const {
    const sluice::text_view packet = packet_in(record);
    const auto protocol = packet.big_endian<uint8_t>(9);
    const bool has_ports = (protocol == tcp || protocol == udp) && packet.big_endian<uint16_t>(6) % 8192 == 0;
    const auto ports = has_ports ? packet.substr((packet[0] & 15U) * std::size_t{4}) : sluice::text_view();
    return {packet.big_endian<uint32_t>(12), packet.big_endian<uint32_t>(16), ports.big_endian<uint16_t>(0),
            ports.big_endian<uint16_t>(2), protocol};
  }
};

struct time_of {
  SLUICE_FN std::int64_t operator()(sluice::text_view record) const {
    return record.little_endian<uint32_t>(0) * second_us + record.little_endian<uint32_t>(4);
  }
};

struct wire_bytes_of {
  SLUICE_FN uint32_t operator()(sluice::text_view record) const { return record.little_endian<uint32_t>(12); }
};

}  // namespace

pipeline define() {
  const auto capture = sluice::input<char>("capture");
  const auto records = sluice::split(
      capture, record_length{},
      {.header = record_header_bytes, .skip = file_header_bytes, .longest = record_header_bytes + longest_frame});
  const auto packets = sluice::filter(records, is_ipv4{});
  const auto seconds = sluice::period(sluice::map(time_of{}, packets), second_us, lateness_us);
  const auto flows = sluice::reduce_by_key(sluice::map(five_tuple_of{}, packets), sluice::map(wire_bytes_of{}, packets),
                                           sluice::sum<uint32_t>{}, {.capacity = 1 << 18, .per = seconds});
  return {sluice::inputs(capture), sluice::outputs(flows)};
}

void by_plain_loop(std::span<const char> capture, std::vector<flow>& found) {
  const auto hash = [](const five_tuple& key) {
    return (uint64_t{key.source} << 32U | key.destination) * 31 + key.source_port * 65'599UL + key.destination_port;
  };
  struct second {
    std::unordered_map<five_tuple, std::size_t, decltype(hash)> places;
    std::vector<flow> flows;
  };
  std::map<uint32_t, second> seconds;
  for (std::size_t start = file_header_bytes, end = 0; start < capture.size(); start = end) {
    uint32_t header[4];
    std::memcpy(header, &capture[start], sizeof header);
    end = start + sizeof header + header[2];
    const auto number = [&](std::size_t at, std::size_t bytes) {
      uint32_t value = 0;
      for (; bytes != 0; --bytes, ++at) value = value << 8U | (at < end ? static_cast<uint8_t>(capture[at]) : 0U);
      return value;
    };
    const std::size_t ip = start + sizeof header + (number(start + sizeof header + 12, 2) == vlan_type ? 18 : 14);
    if (ip + 20 > end || number(ip - 2, 2) != ipv4_type) continue;
    five_tuple key{number(ip + 12, 4), number(ip + 16, 4), 0, 0, static_cast<uint8_t>(number(ip + 9, 1))};
    if ((key.protocol == tcp || key.protocol == udp) && (number(ip + 6, 2) & 0x1FFFU) == 0) {
      const std::size_t ports = ip + std::size_t{4} * (number(ip, 1) % 16);
      key.source_port = static_cast<uint16_t>(number(ports, 2));
      key.destination_port = static_cast<uint16_t>(number(ports + 2, 2));
    }
    second& own = seconds[header[0]];
    const auto [place, is_new] = own.places.try_emplace(key, own.flows.size());
    if (is_new) own.flows.push_back({header[0] * second_us, key, 0, 0});
    ++own.flows[place->second].count;
    own.flows[place->second].total += header[3];
  }
  found.clear();
  for (const auto& each : seconds) found.insert(found.end(), each.second.flows.begin(), each.second.flows.end());
}

std::span<char> make_up(std::span<char> room, uint32_t snapshot) {
  std::mt19937_64 random(1);
  std::vector<char> frame(1514);
  std::ranges::generate(frame, [&] { return static_cast<char>(random()); });
  const auto put = [&](std::size_t at, std::size_t bytes, uint64_t value) {
    for (; bytes != 0; value >>= 8U) frame[at + --bytes] = static_cast<char>(value);
  };
  const uint32_t file_header[] = {0xA1B2'C3D4, 0x0004'0002, 0, 0, snapshot, 1};
  std::memcpy(room.data(), file_header, sizeof file_header);
  std::size_t size = sizeof file_header;
  for (std::int64_t now = 1'700'000'000 * second_us - 30'000;; ++now) {
    const uint64_t flow_id = random() % (random() % 100'000 / (random() % 2 == 0 ? 1000 : 1) + 1);
    const uint64_t bits = (flow_id + 1) * 0x9E37'79B9'7F4A'7C15U;
    const std::size_t ip = flow_id % 7 == 0 ? 18 : 14;
    const std::size_t ip_words = flow_id % 11 == 0 ? 6 : 5;
    put(12, 2, vlan_type);
    put(ip - 2, 2, flow_id % 20 == 3 ? ipv6_type : ipv4_type);
    put(ip, 1, 0x40 + ip_words);
    put(ip + 6, 2, random() % 100 == 0 ? 185 : 0x4000);  // A later fragment, or none.
    put(ip + 9, 1, flow_id % 50 == 9 ? icmp : flow_id % 3 == 0 ? udp : tcp);
    put(ip + 12, 8, bits);
    put(ip + 4 * ip_words, 4, bits >> 13U);

    const std::int64_t time = now - static_cast<std::int64_t>(random() % (lateness_us + 1));
    const uint32_t length = random() % 12 < 7 ? 60 + random() % 8 : random() % 5 != 0 ? 590 : 1514;
    const uint32_t header[] = {static_cast<uint32_t>(time / second_us), static_cast<uint32_t>(time % second_us),
                               std::min(length, snapshot), length};
    if (size + sizeof header + header[2] > room.size()) return room.first(size);
    std::memcpy(&room[size], header, sizeof header);
    std::memcpy(&room[size + sizeof header], frame.data(), header[2]);
    size += sizeof header + header[2];
  }
}

void run_example(const sluice::device& device) {
  std::vector<char> room(6'000'000);
  const std::span<const char> capture = make_up(room, 128);
  std::vector<flow> found, expected;
  define().run({capture}, {found}, {.device = device});
  by_plain_loop(capture, expected);
  if (found != expected) throw std::runtime_error("the results are not those of a plain loop");

  const flow& largest = *std::ranges::max_element(found, {}, &flow::total);
  std::printf("%zu flows; the largest has %zu packets and %zu bytes, to port %u\n", found.size(),
              std::size_t{largest.count}, std::size_t{largest.total}, unsigned{largest.key.destination_port});
}

}  // namespace flows_job
