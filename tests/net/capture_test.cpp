#include "memory_source.hpp"
#include "support.hpp"

using namespace net_test;

namespace {

/// Appends numbers of `width` bytes each.
void put(bytes& to, std::size_t width, std::initializer_list<std::uint64_t> values, bool is_big = true) {
  for (const std::uint64_t value : values) {
    for (std::size_t at = 0; at < width; ++at)
      to.push_back(static_cast<std::byte>(value >> 8 * (is_big ? width - 1 - at : at)));
  }
}

/// Writes a capture as the formats' specifications describe it.
struct capture_writer {
  enum class format : std::uint8_t { little, big_in_nanoseconds, next_generation };

  format kind = format::little;
  unsigned link_type = 1;
  unsigned version = 4;
  std::size_t fragment_bytes = 65'000;
  std::size_t snapshot_bytes = 100'000;
  std::vector<std::pair<std::uint64_t, bytes>> packets;  // With their times in microseconds.

  void add(std::uint16_t port, const bytes& payload, std::uint64_t time = 0) {
    bytes udp;
    put(udp, 2, {50'000, port, 8 + payload.size(), 0});
    append(udp, payload);
    const std::size_t identity = packets.size();
    for (std::size_t at = 0; at < udp.size(); at += fragment_bytes) {
      const std::size_t size = std::min(fragment_bytes, udp.size() - at);
      const unsigned more = at + size < udp.size() ? 1 : 0;
      bytes frame = link_header();
      if (version == 4) {
        put(frame, 2,
            {0x4600, 24 + size, identity, more << 13U | at / 8, 0x4011, 0, 0x7F00, 1, 0x7F00, 1, 0x0101, 0x0101});
      } else {
        put(frame, 2, {0x6000, 0, 8 + size, 0x2C40});
        put(frame, 8, {0, 1, 0, 1});
        put(frame, 2, {0x1100, at | more, 0, identity});
      }
      append(frame, std::span(udp).subspan(at, size));
      frame.resize(std::max<std::size_t>(frame.size(), 60));  // Ethernet's padding.
      packets.emplace_back(time, frame);
    }
  }

  [[nodiscard]] bytes link_header() const {
    const unsigned type = version == 4 ? 0x0800 : 0x86DD;
    bytes header;
    if (link_type == 0) put(header, 4, {2}, false);
    if (link_type == 1) put(header, 2, {0, 0, 0, 0, 0, 0, 0x8100, 5, type});
    if (link_type == 113) put(header, 2, {0, 772, 6, 0, 0, 0, 0, type});
    if (link_type == 276) put(header, 2, {type, 0, 0, 1, 772, 6, 0, 0, 0, 0});
    return header;
  }

  [[nodiscard]] bytes file() const {
    bytes all;
    const bool is_big = kind == format::big_in_nanoseconds;
    if (kind == format::next_generation) {
      put(all, 4, {0x0A0D0D0A, 28, 0x1A2B3C4D, 1, UINT32_MAX, UINT32_MAX, 28, 1, 20, link_type, snapshot_bytes, 20},
          false);
    } else {
      put(all, 4, {is_big ? 0xA1B23C4D : 0xA1B2C3D4, is_big ? 0x20004U : 0x40002U, 0, 0, snapshot_bytes, link_type},
          is_big);
    }
    for (const auto& [time, frame] : packets) {
      const std::size_t kept = std::min(frame.size(), snapshot_bytes);
      const std::size_t padded = (kept + 3) / 4 * 4;
      kind == format::next_generation
          ? put(all, 4, {6, 32 + padded, 0, time >> 32U, time, kept, frame.size()}, false)
          : put(all, 4, {time / 1'000'000, time % 1'000'000 * (is_big ? 1000 : 1), kept, frame.size()}, is_big);
      append(all, std::span(frame).first(kept));
      if (kind != format::next_generation) continue;
      all.resize(all.size() + padded - kept);
      put(all, 4, {32 + padded}, false);
    }
    return all;
  }
};

std::unique_ptr<socket_source> capture_of(const bytes& file, const std::vector<std::uint16_t>& ports = {},
                                          const source_options& options = {}) {
  return open_capture(std::make_unique<memory_source>(file, 777), "test.pcap", ports, options);
}

const source_options counting_in_first_byte{.layout = {1, sequence_field{.width_bytes = 1}}};

}  // namespace

TEST_CASE("a capture gives its port's payloads, whatever its format, link, IP version and fragments") {
  std::mt19937 random(1);
  for (const auto kind : {capture_writer::format::little, capture_writer::format::big_in_nanoseconds,
                          capture_writer::format::next_generation}) {
    for (const unsigned link_type : {0, 1, 101, 113, 276}) {
      for (const unsigned version : {4, 6}) {
        CAPTURE(link_type);
        CAPTURE(version);
        capture_writer writer{kind, link_type, version, 8 * (1 + random() % 200)};
        bytes expected;
        for (int index = 0; index < 10; ++index) {
          const bytes payload = noise(random() % 2000, random());
          const auto before = std::ssize(writer.packets);
          writer.add(7502, payload);
          std::shuffle(writer.packets.begin() + before, writer.packets.end(), random);
          writer.add(7503, noise(48, 0));
          append(expected, payload);
        }
        REQUIRE(is_capture(writer.file()));
        const auto capture = capture_of(writer.file(), {7502});
        REQUIRE(read_all(*capture, 1 + random() % 3000) == expected);
        REQUIRE(capture->notices().empty());
      }
    }
  }
}

TEST_CASE("a capture's times stand for the clock") {
  capture_writer writer;
  for (const auto& [number, time] : {std::pair(0, 0), {2, 0}, {1, 99'000}, {4, 120'000}, {3, 220'000}})
    writer.add(7000 + number % 2, bytes(2, std::byte(number)), time);
  const auto capture = capture_of(writer.file(), {7000, 7001}, counting_in_first_byte);
  CHECK(read_all(*capture) == bytes{std::byte{0}, std::byte{1}, std::byte{2}, std::byte{0}, std::byte{4}});
  CHECK(places_of(capture->missing({0, 5})) == places{{3, 1}});
  CHECK(capture->counters().late == 1);
}

TEST_CASE("what a capture lacks is absent, and what is wrong with it is named") {
  capture_writer writer{.fragment_bytes = 104};
  for (int number = 0; number < 4; ++number) writer.add(7000, bytes(201, std::byte(number)));
  const auto notices_of = [&](const bytes& file, std::size_t size, const places& missing) {
    const auto capture = capture_of(file, {7000}, counting_in_first_byte);
    CHECK(read_all(*capture).size() == size);
    CHECK(places_of(capture->missing({0, size})) == missing);
    return capture->notices();
  };
  bytes file = writer.file();
  SUBCASE("a fragment") {
    writer.packets.erase(writer.packets.begin() + 4);
    CHECK(has_notice(notices_of(writer.file(), 800, {{200, 200}}), "1 datagram of which it lacks a fragment"));
  }
  SUBCASE("its end") {
    file.pop_back();
    CHECK(has_notice(notices_of(file, 600, {}), "cut off within a packet"));
  }
  SUBCASE("the ends of its packets") {
    writer.snapshot_bytes = 96;
    CHECK(has_notice(notices_of(writer.file(), 0, {}), "snapshot length"));
  }
  SUBCASE("the port") {
    const auto capture = capture_of(file, {9});
    CHECK(read_all(*capture).empty());
    CHECK(has_notice(capture->notices(), "only for port 7000"));
  }
  SUBCASE("a choice of port") {
    writer.add(53, bytes(9));
    CHECK_THROWS_WITH(read_all(*capture_of(writer.file())), doctest::Contains("for port 7000 and for port 53"));
  }
  SUBCASE("a sound record") {
    put(file, 4, {0, 0, UINT32_MAX, UINT32_MAX});
    const auto capture = capture_of(file, {}, counting_in_first_byte);
    CHECK(read_all(*capture, 100, 800).size() == 800);
    CHECK_THROWS_WITH(read_all(*capture), doctest::Contains("test.pcap: is damaged before byte"));
  }
  SUBCASE("a known link") {
    writer.link_type = 105;
    CHECK_THROWS_WITH(read_all(*capture_of(writer.file())), doctest::Contains("link type 802.11"));
  }
  SUBCASE("a header") { CHECK_THROWS_WITH(read_all(*capture_of(bytes(9))), doctest::Contains("is no capture")); }
}

TEST_CASE("a capture on a pipe gives what has come, keeps its deadline and can be ended") {
  capture_writer writer;
  for (int index = 0; index < 3; ++index) writer.add(7000, bytes(10));
  const auto capture = open_capture(std::make_unique<memory_source>(writer.file(), SIZE_MAX, true), "pipe");
  bytes buffer(100);
  CHECK(capture->read(buffer, never, {}) == 30);
  CHECK(capture->read(buffer, at_once, {}) == 0);
  capture->end();
  CHECK(!capture->read(buffer, never, {}));
}
