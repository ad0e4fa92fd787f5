#include "support.hpp"

using namespace net_test;
using doctest::Contains;
using sluice::usage_error;

TEST_CASE("socket addresses parse, and print as they were written") {
  for (const std::string text : {"tcp://localhost:1", "tcp-listen://[::1]:65535", "udp://127.0.0.1:0"}) {
    CHECK(to_string(parse_url(text).value()) == text);
  }
  const url parsed = parse_url("tcp-listen://[::1]:7502").value();
  CHECK(parsed.protocol == protocol::tcp_listen);
  CHECK(parsed.address.host == "::1");
  CHECK(parsed.address.port == 7502);
  for (const char* file : {"", "-", "tcp.npy", "data/udp://x:1"}) CHECK_FALSE(parse_url(file));
}

TEST_CASE("a malformed address is refused with its cause") {
  for (const auto& [text, cause] : {std::pair{"udp://:5000", "names no host"},
                                    {"udp://[]:5000", "names no host"},
                                    {"tcp://localhost", "has no port"},
                                    {"tcp://[::1]", "has no port"},
                                    {"tcp://::1:80", "brackets"},
                                    {"tcp://localhost:65536", "0 to 65535"},
                                    {"tcp://localhost:-1", "0 to 65535"},
                                    {"tcp://localhost:80/", "0 to 65535"}}) {
    const char* const bad = text;
    const Contains message(cause);
    CHECK_THROWS_WITH_AS((void)parse_url(bad), message, usage_error);
  }
}

TEST_CASE("a sequence field parses") {
  const sequence_field lidar = parse_sequence("8:u16_le:16:1024");
  CHECK(lidar.offset_bytes == 8);
  CHECK(lidar.width_bytes == 2);
  CHECK(lidar.byte_order == std::endian::little);
  CHECK(lidar.step == 16);
  CHECK(lidar.wrap == 1024);
  const sequence_field wide = parse_sequence("0:u48_be");
  CHECK(wide.width_bytes == 6);
  CHECK(wide.byte_order == std::endian::big);
  CHECK(wide.step == 1);
  CHECK(wide.wrap == 0);
  for (const char* bad : {"", "8", "8:", "x:u8", "-1:u8", "0:u16", "0:i16_le", "0:u8:0", "0:u8:128", "0:u8:1:257",
                          "0:u8:1:1", "0:u8:", "0:u8:1:4:4", "65527:u8", "18446744073709551615:u64_le"}) {
    CAPTURE(std::string(bad));
    CHECK_THROWS_AS((void)parse_sequence(bad), usage_error);
  }
}

TEST_CASE("options that cannot work are refused") {
  const url udp = loopback(protocol::udp);
  const url tcp = loopback(protocol::tcp_listen);
  CHECK_THROWS_WITH_AS((void)open_source({protocol::udp, {"", 0}}), Contains("names no host"), usage_error);
  CHECK_THROWS_WITH_AS((void)open_source(tcp, {.count = 1}), Contains("needs udp://"), usage_error);
  CHECK_THROWS_WITH_AS((void)open_source(tcp, {.layout = {4}}), Contains("needs udp://"), usage_error);
  CHECK_THROWS_WITH_AS((void)open_source(udp, {.idle = 0s}), Contains("idle"), usage_error);
  CHECK_THROWS_WITH_AS((void)open_source(udp, {.layout = {70'000}}), Contains("70000"), usage_error);
  CHECK_THROWS_WITH_AS((void)open_source(udp, {.layout = {4, sequence_field{}}, .window_datagrams = 1025}),
                       Contains("1025"), usage_error);
  CHECK_THROWS_WITH_AS((void)open_sink(udp), Contains("port"), usage_error);
  CHECK_THROWS_WITH_AS((void)open_sink(udp, {.payload_bytes = 0}), Contains("payload"), usage_error);
  CHECK_THROWS_WITH_AS((void)open_sink(udp, {.layout = {2, sequence_field{}}}), Contains("header of 4"), usage_error);
}
