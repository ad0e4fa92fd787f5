// sluice::net, on loopback.
#include <arpa/inet.h>
#include <sys/socket.h>
#include <unistd.h>

#include <sluice/net/address.hpp>
#include <sluice/net/layout.hpp>
#include <sluice/net/socket.hpp>
#include <sluice/net/tcp.hpp>

#include "common.hpp"
#include "endpoints.hpp"

namespace released {
namespace {

using namespace std::chrono_literals;

net::address loopback(std::uint16_t port = 0) { return {.host = "127.0.0.1", .port = port}; }

TEST_CASE("addresses and layouts") {
  const auto [protocol, address] = net::parse_url("tcp-listen://[::1]:80").value();
  const auto [host, number] = address;
  CHECK((protocol == net::protocol::tcp_listen && host == "::1" && number == 80));
  CHECK(net::to_string(net::url{.protocol = net::protocol::udp, .address = {"127.0.0.1", 7}}) == "udp://127.0.0.1:7");
  CHECK((net::parse_url("tcp://localhost:1")->protocol == net::protocol::tcp && !net::parse_url("file.npy")));
  CHECK_THROWS_AS((void)net::parse_url("tcp://localhost:port"), usage_error);

  const net::sequence_field field = net::parse_sequence("8:u16_le:16:4096");
  CHECK((field.offset_bytes == 8 && field.width_bytes == 2 && field.byte_order == std::endian::little));
  CHECK((field.step == 16 && field.wrap == 4096));
  CHECK_THROWS_AS((void)net::parse_sequence("8:f32"), usage_error);
}

TEST_CASE("a pipeline between the two directions of a TCP connection") {
  const floats a = made_up(1000);
  net::tcp_listener listener(loopback());
  const std::unique_ptr<net::tcp_connection> client = net::connect(loopback(listener.port()));
  const std::unique_ptr<net::tcp_connection> server = listener.accept({});
  client->write(bytes_in(a), {});
  client->close({});
  accumulating().run({*server}, {*server}, {accelerator(), 100});
  server->close({});
  CHECK(values_in<double>(drain(*client)) == running_sums(a));
  CHECK((server->port() == listener.port() && server->counters().bytes == 4000 && server->gaps().empty()));

  const std::stop_source stop;
  stop.request_stop();
  CHECK(listener.accept(stop.get_token()) == nullptr);
}

TEST_CASE("sources and sinks by URL") {
  const std::vector<std::byte> sent = bytes_in(made_up(250));
  const std::unique_ptr<net::socket_source> stream = net::open_source({net::protocol::tcp_listen, loopback()});
  const std::unique_ptr<net::socket_sink> sender = net::open_sink({net::protocol::tcp, loopback(stream->port())});
  sender->write(sent, {});
  sender->close({});
  CHECK((drain(*stream) == sent && sender->port() != 0));

  const net::sequence_field field{
      .offset_bytes = 2, .width_bytes = 2, .byte_order = std::endian::big, .step = 3, .wrap = 0};
  const net::packet_layout layout{.header_bytes = 4, .sequence = field};
  const auto datagrams = net::open_source({net::protocol::udp, loopback()},
                                          {.idle = 1min, .count = 4, .layout = layout}, std::stop_token());
  const auto packer = net::open_sink({net::protocol::udp, loopback(datagrams->port())},
                                     {.layout = layout, .payload_bytes = 300}, std::stop_token());
  packer->write(sent, {});
  packer->close({});
  CHECK(drain(*datagrams) == sent);
  CHECK(datagrams->counters() == net::counters{.bytes = 1000, .received = 4, .delivered = 4});
  CHECK(net::sink_options{{4, {{2, 2, std::endian::big, 3, 0}}}, 300}.layout.sequence->step == 3);

  const auto ended = net::open_source({net::protocol::udp, loopback()});
  ended->end();
  CHECK(drain(*ended).empty());
}

TEST_CASE("datagrams are put in order, and a lost one is filled") {
  const net::source_options options{.idle = 1min,
                                    .count = 5,
                                    .layout = {1, net::parse_sequence("0:u8")},
                                    .window_datagrams = 8,
                                    .patience = 1min,
                                    .fill = std::byte{99},
                                    .max_gap_bytes = 1000,
                                    .receive_buffer_bytes = 1U << 16U};
  const auto from = net::open_source({net::protocol::udp, loopback()}, options);
  const int sender = ::socket(AF_INET, SOCK_DGRAM, 0);
  const sockaddr_in to{AF_INET, htons(from->port()), {htonl(INADDR_LOOPBACK)}, {}};
  for (const std::uint8_t number : {0, 2, 1, 2, 4}) {
    const std::array datagram{number, number, number};
    CHECK(::sendto(sender, datagram.data(), 3, 0, reinterpret_cast<const sockaddr*>(&to), sizeof to) == 3);
  }
  ::close(sender);
  CHECK(values_in<std::uint8_t>(drain(*from)) == std::vector<std::uint8_t>{0, 0, 1, 1, 2, 2, 99, 99, 4, 4});
  const net::counters seen = from->counters();
  CHECK(seen == net::counters{10, 5, 4, 1, 1, 0, 0, 0, 1, 0, 0, 1});
  CHECK((seen.reordered == 1 && seen.repeated == 1 && seen.lost == 1 && seen.gaps == 1));
  CHECK(seen.late + seen.stray + seen.malformed + seen.kernel_drops + seen.restarts == 0);
  REQUIRE(from->gaps() == std::vector{net::gap{.offset_bytes = 6, .filled_bytes = 2, .datagrams = 1}});
  const auto [offset, filled, lost] = from->gaps()[0];
  CHECK((offset == 6 && filled == 2 && lost == 1 && net::socket_source::kept_gaps >= 1024));
  CHECK(net::source_options{1s, 2, {}, 3, 4ms, std::byte{5}, 6, 7}.receive_buffer_bytes == 7);
}

struct own_connection final : appending<trickling<net::tcp_connection>> {
  own_connection() : appending(floats{1, 2, 3}) {}

  void end() noexcept override {}
  void close(const std::stop_token&) override {}
  [[nodiscard]] std::uint16_t port() const override { return 1; }
  [[nodiscard]] net::counters counters() const override { return {}; }
};

TEST_CASE("a connection of one's own") {
  own_connection both;
  accumulating().run({both}, {both}, {accelerator()});
  CHECK((values_in<double>(both.bytes) == doubles{1, 3, 6} && both.gaps().empty()));
}

}  // namespace
}  // namespace released
