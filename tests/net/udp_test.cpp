#include <algorithm>
#include <fstream>
#include <numeric>
#include <thread>

#include "memory_source.hpp"
#include "support.hpp"
#include "support/data.hpp"

using namespace net_test;

namespace {

/// A source on 127.0.0.1, and a plain socket that sends to it.
struct udp_pair {
  explicit udp_pair(const source_options& options) : input(open_source(loopback(protocol::udp), options)) {}

  void send(const bytes& datagram) const { send_to(sender, input->port(), datagram); }

  /// Reads whatever is ready without waiting.
  void poll(std::size_t buffer_bytes = 100'000) {
    bytes buffer(buffer_bytes);
    while (const std::size_t count = input->read(buffer, at_once, {}).value_or(0)) {
      append(stream, std::span(buffer).first(count));
    }
  }

  const bytes& read_to_end(std::size_t buffer_bytes = 100'000) {
    append(stream, read_all(*input, buffer_bytes));
    return stream;
  }

  std::unique_ptr<socket_source> input;
  sluice::file_descriptor sender{::socket(AF_INET, SOCK_DGRAM, 0)};
  bytes stream;
};

const packet_layout numbered{.header_bytes = 4, .sequence = sequence_field{}};

bytes with_header(std::uint32_t number, const bytes& payload) {
  bytes datagram;
  for (const int shift : {24, 16, 8, 0}) datagram.push_back(static_cast<std::byte>(number >> shift));
  append(datagram, payload);
  return datagram;
}

/// The UDP payloads of a little-endian capture of Ethernet frames with plain IPv4 headers.
std::vector<bytes> lidar_payloads() {
  constexpr int file_header_bytes = 24;
  constexpr int frame_header_bytes = 14 + 20 + 8;
  std::ifstream file(test::data_file("pcap/OS-2-32-U0_v2.0.0_1024x10.pcap"), std::ios::binary);
  file.ignore(file_header_bytes);
  std::vector<bytes> payloads;
  for (std::uint32_t record[4]; file.read(reinterpret_cast<char*>(record), sizeof record);) {
    bytes& payload = payloads.emplace_back(record[2] - frame_header_bytes);
    file.ignore(frame_header_bytes).read(reinterpret_cast<char*>(payload.data()), std::ssize(payload));
  }
  REQUIRE(payloads.size() == 64);
  return payloads;
}

}  // namespace

TEST_CASE("datagrams of any length arrive whole in buffers of any length") {
  for (std::uint64_t seed = 0; seed < 60; ++seed) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    // The number lies in the payload, across the end of the header, or in the header.
    const std::size_t header_bytes = seed % 6;
    udp_pair link({.count = 100, .layout = {header_bytes, sequence_field{}}, .window_datagrams = 2, .patience = 1h});
    const std::size_t buffer_bytes = 1 + random() % (seed % 4 == 0 ? 40 : 5000);
    std::vector<bytes> datagrams;
    bytes expected;
    for (std::size_t i = 0, size = 100; i < 100; ++i) {
      if (random() % 5 == 0) size = 1 + random() % 300;
      datagrams.push_back(with_header(i - 50, noise(size, random())));
      append(expected, std::span(datagrams.back()).subspan(header_bytes));
    }
    for (std::size_t i = 0; i < 100; i += 2) {
      const bool swapped = random() % 8 == 0;
      link.send(datagrams[i + swapped]);
      link.send(datagrams[i + !swapped]);
      if (random() % 8 == 0) link.poll(buffer_bytes);
    }
    REQUIRE(link.read_to_end(buffer_bytes) == expected);
  }
}

TEST_CASE("empty datagrams and the longest ones do not disturb the stream") {
  udp_pair link({.count = 6});
  bytes expected;
  for (const std::size_t size : {0, 10, 65'507, 0, 10, 1}) {
    link.send(noise(size, size));
    append(expected, noise(size, size));
  }
  link.send(noise(5, 0));  // beyond the count
  CHECK(link.read_to_end() == expected);
  CHECK(link.input->counters() == counters{.bytes = expected.size(), .received = 6, .delivered = 6});
}

TEST_CASE("ending flushes what is held and what is queued; short datagrams are counted") {
  udp_pair link({.layout = numbered, .patience = 1h, .fill = std::byte{128}});
  link.send(with_header(7, bytes(2, std::byte{7})));
  link.send({});
  link.send(bytes(3));
  link.poll();
  CHECK(link.stream.empty());
  link.send(with_header(9, bytes(1, std::byte{9})));
  link.input->end();
  CHECK(link.read_to_end() == bytes{std::byte{7}, std::byte{7}, std::byte{128}, std::byte{128}, std::byte{9}});
  CHECK(link.input->counters() ==
        counters{.bytes = 5, .received = 4, .delivered = 2, .malformed = 2, .lost = 1, .gaps = 1});
}

TEST_CASE("a gap does not hold up a stream that has paused") {
  udp_pair link({.layout = numbered, .patience = 5ms});
  for (const int number : {0, 2}) link.send(with_header(number, noise(8, number)));
  CHECK(read_all(*link.input, 100, 24).size() == 24);
  CHECK(link.input->gaps() == std::vector<gap>{{8, 8, 1}});
}

TEST_CASE("what the kernel drops while the reader stalls is counted and placed, with or without numbers") {
  constexpr std::size_t burst = 200;
  constexpr std::size_t size = 500;
  for (const packet_layout& layout : {numbered, packet_layout{.header_bytes = 4}}) {
    CAPTURE(layout.sequence.has_value());
    udp_pair link({.layout = layout, .window_datagrams = 0, .receive_buffer_bytes = 16'384});
    for (std::size_t number = 0; number < 2 * burst; ++number) {
      if (number == burst) link.poll();
      link.send(with_header(number, noise(size, number)));
    }
    const std::uint64_t drops_seen_live = link.input->counters().kernel_drops;
    link.input->end();
    const bytes& stream = link.read_to_end();

    const counters totals = link.input->counters();
    CHECK(totals.delivered + totals.lost == 2 * burst);
    CHECK(has_notice(link.input->notices(), "found the receive buffer full; its 16384 bytes were not enough"));
    CHECK(totals.kernel_drops == totals.lost);
    CHECK(totals.kernel_drops == drops_seen_live);
    const std::vector<gap> gaps = link.input->gaps();
    REQUIRE(gaps.size() == 2);
    CHECK(gaps[0].offset_bytes + gaps[0].filled_bytes == burst * size);
    CHECK(gaps[1] == gap{stream.size(), 0, 2 * burst - stream.size() / size});
    CHECK(std::ranges::equal(std::span(stream).subspan(burst * size, size), noise(size, burst)));
  }
}

TEST_CASE("only the latest gaps are kept, and another thread can watch") {
  constexpr std::size_t gaps = socket_source::kept_gaps + 100;
  udp_pair link({.layout = numbered, .window_datagrams = 0});
  const std::jthread reader([&] { link.read_to_end(); });
  for (std::size_t i = 0; i <= gaps; ++i) {
    link.send(with_header(2 * i, bytes(1)));
    while (link.input->counters().received + 50 < i) std::this_thread::yield();
  }
  while (link.input->counters().gaps < gaps) std::this_thread::yield();
  const std::vector<gap> kept = link.input->gaps();
  link.input->end();
  REQUIRE(kept.size() == socket_source::kept_gaps);
  CHECK(kept.back() == gap{2 * gaps - 1, 1, 1});
}

TEST_CASE("a UDP sink cuts and numbers the stream") {
  const bytes data = noise(25, 1);
  bytes expected;
  for (const std::size_t i : {0, 1, 2}) {
    append(expected, with_header(i * 200 % 401, {}));
    append(expected, std::span(data).subspan(10 * i, i < 2 ? 10 : 5));
  }
  for (const std::string& host : loopback_hosts()) {
    const auto input = open_source({protocol::udp, {host, 0}}, {.count = 3});
    const auto output = open_sink({protocol::udp, {host, input->port()}},
                                  {.layout = {4, parse_sequence("2:u16_be:200:401")}, .payload_bytes = 10});
    output->write(std::span(data).first(3), {});
    output->write(std::span(data).subspan(3), {});
    output->close({});
    CHECK(read_all(*input) == expected);
  }
}

TEST_CASE("datagrams that the kernel cuts and coalesces arrive whole in buffers of any length") {
  for (std::uint64_t seed = 0; seed < 30; ++seed) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    const std::size_t size = 1 + random() % (seed % 3 == 0 ? 9000 : 300);
    const std::size_t trailer_bytes = size > 2 ? seed % 3 : 0;
    const bytes data = noise(100 * size, seed);
    udp_pair link({.count = 100, .layout = {4, sequence_field{}, {}, {}, trailer_bytes}, .window_datagrams = 0});
    const auto output = open_sink(loopback(protocol::udp, link.input->port()), {numbered, size});
    for (std::span rest(data); !rest.empty();) {
      const std::size_t count = std::min<std::size_t>(rest.size(), random() % (12 * size));
      output->write(rest.first(count), {});
      rest = rest.subspan(count);
      link.poll(1 + random() % (20 * size));
    }
    output->close({});
    bytes expected;
    for (std::size_t at = 0; at < data.size(); at += size)
      append(expected, std::span(data).subspan(at, size - trailer_bytes));
    REQUIRE(link.read_to_end() == expected);
  }
}

TEST_CASE("a sink fails if its one batch is refused") {
  const std::uint16_t closed = open_source(loopback(protocol::udp))->port();
  const auto output = open_sink(loopback(protocol::udp, closed), {.payload_bytes = 10});
  CHECK_THROWS_WITH((output->write(bytes(100), {}), output->close({})), doctest::Contains("refused"));
}

TEST_CASE("the lidar capture gives the same bytes from its file as from a socket" * doctest::test_suite("data")) {
  std::ifstream file(test::data_file("pcap/OS-2-32-U0_v2.0.0_1024x10.pcap"), std::ios::binary);
  const std::string stored(std::istreambuf_iterator<char>(file), {});
  const source_options options{.count = 64, .layout = {.sequence = parse_sequence("8:u16_le:16")}, .patience = 1h};
  const auto capture =
      open_capture(std::make_unique<memory_source>(std::as_bytes(std::span(stored))), "lidar", {}, options);
  udp_pair link(options);
  for (const bytes& payload : lidar_payloads()) {
    link.send(payload);
    link.poll();
  }
  CHECK(link.read_to_end().size() == 413'696);
  CHECK(read_all(*capture) == link.stream);
  CHECK(capture->counters() == link.input->counters());
}

TEST_CASE("the lidar capture replays exactly" * doctest::test_suite("data")) {
  constexpr std::size_t size = 6464;
  const std::vector<bytes> payloads = lidar_payloads();
  std::vector<std::size_t> order(payloads.size());
  std::iota(order.begin(), order.end(), 0);
  source_options options{.layout = {.sequence = parse_sequence("8:u16_le:16")}, .patience = 1h};
  std::vector<bytes> expected = payloads;
  counters totals{.bytes = 413'696, .received = 64, .delivered = 64};
  std::vector<gap> gaps;

  SUBCASE("clean, with no layout") { options.layout = {}; }
  SUBCASE("clean") { options.window_datagrams = 4; }
  SUBCASE("twice, as the counter wraps from one scan to the next") {
    options.layout.sequence->wrap = 1024;
    for (std::size_t i = 0; i < payloads.size(); ++i) order.push_back(i);
    expected.insert(expected.end(), payloads.begin(), payloads.end());
    totals = {.bytes = 2 * totals.bytes, .received = 128, .delivered = 128};
  }
  SUBCASE("with loss, swaps and repeats") {
    for (const int i : {0, 20, 62}) std::swap(order[i], order[i + 1]);
    for (const int lost : {5, 40, 41}) {
      std::erase(order, lost);
      expected[lost] = bytes(size);
    }
    order.insert(order.begin() + 30, {29, 3});
    totals = {.bytes = 413'696, .received = 63, .delivered = 61, .reordered = 3, .repeated = 2, .lost = 3, .gaps = 2};
    gaps = {{5 * size, size, 1}, {40 * size, 2 * size, 2}};
  }

  options.count = order.size();
  udp_pair link(options);
  for (std::size_t i = 0; i < order.size(); ++i) {
    link.send(payloads[order[i]]);
    if (i % 10 == 9) link.poll();  // ten of these fit the smallest usual receive buffer
  }
  bytes whole;
  for (const bytes& payload : expected) append(whole, payload);
  CHECK(link.read_to_end() == whole);
  CHECK(link.input->counters() == totals);
  CHECK(link.input->gaps() == gaps);
}

TEST_CASE("without numbers a second sender is left out, until the first has fallen silent") {
  udp_pair pair({});
  sluice::file_descriptor other(::socket(AF_INET, SOCK_DGRAM, 0));
  const auto send_from_other = [&](std::byte value) {
    std::swap(pair.sender, other);
    pair.send({value});
    std::swap(pair.sender, other);
  };
  const auto start = std::chrono::steady_clock::now();
  pair.send({std::byte{1}});
  send_from_other(std::byte{2});
  pair.send({std::byte{3}});
  if (std::chrono::steady_clock::now() - start > std::chrono::milliseconds(200)) return;  // This thread stood still.
  std::this_thread::sleep_for(std::chrono::milliseconds(300));
  send_from_other(std::byte{4});
  pair.input->end();
  CHECK(pair.read_to_end() == bytes{std::byte{1}, std::byte{3}, std::byte{4}});
  CHECK((pair.input->counters().other_senders == 1 && pair.input->counters().restarts == 1));
  CHECK(has_notice(pair.input->notices(), "left out 1 datagram from another sender"));
}
