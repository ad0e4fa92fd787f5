#include <map>
#include <set>
#include <thread>

#include "scripted_source.hpp"
#include "sluice/sluice.hpp"
#include "support.hpp"

using namespace net_test;

namespace {

constexpr std::byte silence{0x80};

/// Senders whose datagrams start with a sequence number of four bytes and a part number of one.
struct instrument {
  std::size_t parts = 4;
  std::size_t ports = 1;
  std::size_t frame_bytes = 1;
  std::size_t frames = 8;

  [[nodiscard]] source_options options(std::size_t window) const {
    return {.layout = {5, sequence_field{}, part_field{.offset_bytes = 4, .count = parts}},
            .window_datagrams = window,
            .fill = silence,
            .frame_bytes = frame_bytes};
  }

  [[nodiscard]] bytes payload(std::uint32_t number, std::size_t part) const {
    bytes made(frames * frame_bytes);
    std::minstd_rand random(number * parts + part + 1);
    for (std::byte& each : made) each = static_cast<std::byte>(random() >> 8U);
    return made;
  }

  [[nodiscard]] bytes datagram(std::uint32_t number, std::size_t part) const {
    bytes made;
    for (const unsigned shift : {24, 16, 8, 0}) made.push_back(static_cast<std::byte>(number >> shift));
    made.push_back(static_cast<std::byte>(part));
    append(made, payload(number, part));
    return made;
  }

  void queue_stretches(scripted_source& to, std::uint32_t first, std::uint32_t end,
                       const std::set<std::size_t>& dead = {}) const {
    for (std::uint32_t number = first; number != end; ++number) {
      for (std::size_t part = 0; part < parts; ++part) {
        if (!dead.contains(part)) to.queue(part % ports, datagram(number, part));
      }
    }
  }

  [[nodiscard]] bytes stream(std::uint32_t first, std::uint32_t end) const {
    bytes all;
    for (std::uint32_t number = first; number != end; ++number) {
      for (std::size_t part = 0; part < parts; ++part) append(all, payload(number, part));
    }
    return all;
  }
};

/// What a network makes of so many stretches, and by plain loops what must be read.
struct mistreated_feed {
  mistreated_feed(const instrument& from, const source_options& options, std::uint32_t stretches, std::mt19937& random)
      : lost(from.parts) {
    const std::uint32_t first = 0 - random() % 100;  // The counter wraps.
    const auto trouble = random() % 8;
    const auto percent = [&](unsigned chance) { return random() % 100 < chance; };
    for (std::uint32_t index = 0; index < stretches; ++index) {
      const bool is_end = index < 2 || index + 1 == stretches;
      const bool is_lost = !is_end && percent(trouble);
      std::vector<bool> came(from.parts);
      for (std::size_t part = 0; part < from.parts; ++part) {
        came[part] = is_end || (!is_lost && !percent(trouble));
        lost[part] += came[part] ? 0 : 1;
        for (bool again = came[part]; again; again = percent(trouble)) {
          const std::size_t delay = random() % (options.window_datagrams * 4);
          arrivals.emplace(index * 8 + delay, std::pair(part % from.ports, from.datagram(first + index, part)));
        }
        if (!percent(trouble) || index < options.window_datagrams) continue;
        bytes wrong = from.datagram(first + index, part);
        const auto kind = random() % 3;
        if (kind == 0) wrong.resize(random() % wrong.size());
        if (kind == 1) wrong[4] = static_cast<std::byte>(from.parts + random() % 9);
        if (kind == 2) wrong = from.datagram(first + index + 20'000 + random() % 1'000'000'000, part);
        ++(kind == 2 ? stray : malformed);
        arrivals.emplace(index * 8, std::pair(part % from.ports, wrong));
      }
      expect(from, options, first + index, came);
    }
  }

  void expect(const instrument& from, const source_options& options, std::uint32_t number,
              const std::vector<bool>& came) {
    const auto count = static_cast<std::size_t>(std::ranges::count(came, true));
    const bool is_absent = count < (options.partial ? 1 : from.parts);
    const std::size_t start = stream.size();
    stream.resize(start + from.parts * from.frames * from.frame_bytes, silence);
    absent.resize(stream.size(), is_absent);
    for (std::size_t part = 0; part < from.parts; ++part) {
      const bytes payload = from.payload(number, part);
      for (std::size_t at = 0; came[part] && !is_absent && at < payload.size(); ++at) {
        const std::size_t frame = at / from.frame_bytes;
        const std::size_t place = options.interleave ? frame * from.parts + part : part * from.frames + frame;
        stream[start + place * from.frame_bytes + at % from.frame_bytes] = payload[at];
      }
    }
    for (std::size_t item = 0; item < (options.interleave ? from.frames : 1); ++item) {
      for (const bool each : came) received.push_back(std::byte{each});
    }
  }

  void check_counters(const socket_source& source) const {
    const counters seen = source.counters();
    REQUIRE(
        (seen.received == arrivals.size() && seen.malformed == malformed && seen.stray == stray && seen.restarts == 0));
    std::vector<std::uint64_t> counted;
    for (const part_counters& each : source.parts()) counted.push_back(each.lost);
    REQUIRE(counted == lost);
    std::vector<port_counters> ports = source.ports();
    for (std::size_t part = 0; part < lost.size(); ++part) ports[part % ports.size()].lost -= lost[part];
    REQUIRE(std::ranges::all_of(ports, [](const port_counters& each) { return each.lost == 0; }));
  }

  std::multimap<std::size_t, std::pair<std::size_t, bytes>> arrivals;  // By time: the port and the datagram.
  bytes stream;
  std::vector<bool> absent;
  bytes received;
  std::vector<std::uint64_t> lost;
  std::uint64_t stray = 0;
  std::uint64_t malformed = 0;
};

/// Gives the readers and the run their turns at random, until nothing is queued or left to read.
void take_turns(scripted_source& source, slot_reader& reader, std::mt19937& random) {
  const std::size_t ports = source.ports().size();
  const std::size_t slowest = random() % (ports + 1);
  for (bool has_moved = true; has_moved;) {
    for (int turns = 0; turns < 100; ++turns) {
      const std::size_t who = random() % (ports + 1);
      if (who == slowest && random() % 8 != 0) continue;
      who < ports          ? source.step(who, 1 + random() % 20)
      : random() % 16 == 0 ? reader.send_off()
                           : void(reader.read(random()));
    }
    has_moved = false;
    for (std::size_t port = 0; port < ports; ++port) has_moved = has_moved || source.queued(port) != 0;
  }
  for (std::size_t port = 0; port < ports; ++port) source.step(port);
  while (reader.read(0) > 0U) {
  }
}

void read_to_end(scripted_source& source, slot_reader& reader) {
  source.end();
  while (reader.read(0)) {
  }
}

}  // namespace

TEST_CASE("parts that are shuffled, repeated and dropped come to their places, however the readers lag") {
  for (std::uint64_t seed = 0; seed < 150; ++seed) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    instrument from{.parts = 1 + random() % (seed % 25 == 1  ? 140
                                             : seed % 5 == 0 ? 20
                                                             : 6),
                    .frame_bytes = std::array{1U, 2U, 3U, 4U, 8U}[random() % 5],
                    .frames = 1 + random() % (seed % 5 == 0 ? 40 : 4)};
    from.ports = 1 + random() % std::min<std::size_t>(from.parts, 4);
    source_options options = from.options(2 + random() % 10);
    options.partial = random() % 2 == 0;
    options.interleave = seed % 5 < 2;
    const mistreated_feed feed(from, options, from.parts > 6 ? 20 : 100, random);

    scripted_source source(options, from.ports);
    sluice::source* const received = options.partial ? &source.received() : nullptr;
    for (const auto& [time, arrival] : feed.arrivals) source.queue(arrival.first, arrival.second);
    const std::size_t stretch_bytes = from.parts * from.frames * from.frame_bytes;
    slot_reader reader(source,
                       random() % 2 == 0 ? stretch_bytes * (1 + random() % 8) : 1 + random() % (8 * stretch_bytes));
    take_turns(source, reader, random);
    read_to_end(source, reader);
    REQUIRE(reader.stream == feed.stream);
    REQUIRE(reader.absent() == feed.absent);
    if (received != nullptr) REQUIRE(read_all(*received, 1 + random() % 50) == feed.received);
    feed.check_counters(source);
  }
}

TEST_CASE("ports that share a sequence lose nothing, in blocks of any length") {
  for (const std::uint32_t block : {1, 7, 300}) {
    CAPTURE(block);
    std::mt19937 random(block);
    const instrument from{.parts = 1};
    source_options options = from.options(4);
    options.layout.part.reset();
    scripted_source source(options, 3);
    for (std::uint32_t number = 0; number < 2000; ++number) source.queue(number / block % 3, from.datagram(number, 0));
    slot_reader reader(source, 100);
    take_turns(source, reader, random);
    read_to_end(source, reader);
    CHECK(reader.stream == from.stream(0, 2000));
  }
}

TEST_CASE("a part with a wrong clock moves nothing, and a restart of all is followed") {
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    const instrument from{.ports = std::array{1U, 2U, 4U}[seed % 3]};
    source_options options = from.options(4);
    options.partial = true;
    scripted_source source(options, from.ports);
    slot_reader reader(source, 100);
    for (std::uint32_t number = 50'000; number < 50'020; ++number) {
      from.queue_stretches(source, number, number + 1);
      if (number >= 50'010 && number < 50'019) source.queue(0, from.datagram(number * 1000, 0));
    }
    from.queue_stretches(source, 0, 20);
    take_turns(source, reader, random);
    bytes expected = from.stream(50'000, 50'020);
    append(expected, from.stream(0, 20));
    for (std::uint32_t number = 20; number < 60; ++number) {
      from.queue_stretches(source, number, number + 1, {3});
      source.queue(3 % from.ports, from.datagram(number + 3000, 3));
      append(expected, from.stream(number, number + 1));
      std::ranges::fill(std::span(expected).last(from.frames), silence);
    }
    take_turns(source, reader, random);
    read_to_end(source, reader);
    REQUIRE(reader.stream == expected);
    CHECK((source.counters().restarts == 1 && source.counters().stray == 49));
  }
}

TEST_CASE("a short first datagram does not set the length of the parts") {
  const instrument from;
  scripted_source source(from.options(4));
  bytes cut = from.datagram(0, 2);
  cut.pop_back();
  source.queue(0, cut);
  from.queue_stretches(source, 0, 3);
  source.step(0);
  source.end();
  CHECK(read_all(source) == from.stream(0, 3));
  CHECK(source.counters().malformed == 1);
}

TEST_CASE("a silent port holds the others up for the stated wait, and is named at once and in the end") {
  const instrument from{.ports = 4};
  source_options options = from.options(64);
  std::vector<std::string> heard;
  options.on_notice = [&](const std::string& line) { heard.push_back(line); };
  scripted_source source(options, from.ports);
  from.queue_stretches(source, 0, 5, {2});
  for (std::size_t turn = 0; turn < 8; ++turn) source.step(turn % 4);
  bytes buffer(1000);
  source.wait(99ms);
  CHECK(source.read(buffer, at_once, {}) == 0);
  source.wait(1ms);
  CHECK(source.read(buffer, at_once, {}) == 5 * 32);
  CHECK(places_of(source.missing({0, 1000})) == places{{0, 5 * 32}});
  CHECK(source.gaps() == std::vector<gap>{{0, 5 * 32, 5}});
  REQUIRE(heard.size() == 1);
  CHECK(has_notice(heard, "every stretch lacks part 2, so all items are absent"));
  for (const char* line :
       {"lost 5 of 20 datagrams, and left out 15", "nothing came of part 2", "nothing came on port 7002"})
    CHECK(has_notice(source.notices(), line));
}

TEST_CASE("a function of the header gives the numbers") {
  // As in VITA 49: the kind of packet and a count of four bits in one word, then the stream's identity; and a trailer.
  const auto numbers = [](std::span<const std::byte> header) -> std::optional<datagram_numbers> {
    if (header[0] != std::byte{0x14}) return std::nullopt;
    return datagram_numbers{std::to_integer<unsigned>(header[1]), std::to_integer<unsigned>(header[2]) - 100};
  };
  scripted_source source(
      {.layout = {3, sequence_field{.wrap = 16}, part_field{.count = 2}, numbers, 1}, .window_datagrams = 2});
  bytes expected;
  for (unsigned number = 0; number < 40; ++number) {
    for (const unsigned part : {1, 0})
      source.queue(0, {std::byte{0x14}, std::byte(0xA0 + number % 16), std::byte(100 + part),
                       std::byte(2 * number + part), silence});
    source.queue(0, {std::byte{0x40}, {}, {}, {}, {}});
    append(expected, bytes{std::byte(2 * number), std::byte(2 * number + 1)});
  }
  source.step(0);
  source.end();
  CHECK(read_all(source) == expected);
  CHECK(source.counters().stray == 40);
}

TEST_CASE("a run takes the parts from several ports, and which of them came") {
  const instrument from{.parts = 6, .ports = 3, .frame_bytes = 2, .frames = 16};
  const auto values = sluice::input<std::uint8_t>("values", {6, 32});
  const auto came = sluice::input<bool>("came", {6});
  const sluice::pipeline both{sluice::inputs(came, values), sluice::outputs(sluice::cast<std::uint8_t>(came), values)};
  for (std::uint64_t seed = 0; seed < 8; ++seed) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    // The sender may stand still at any time, so only the window gives anything up.
    source_options options = from.options(8);
    options.patience = 1h;
    options.partial = true;
    const mistreated_feed feed(from, options, 300, random);
    const auto source = open_ports(std::vector(from.ports, loopback(protocol::udp)), options);
    const std::vector<port_counters> ports = source->ports();
    sluice::source& received = source->received();
    const std::jthread sender([&](const std::stop_token& stop) {
      const sluice::file_descriptor socket(::socket(AF_INET, SOCK_DGRAM, 0));
      std::uint64_t sent = 0;
      for (const auto& [time, arrival] : feed.arrivals) {
        send_to(socket, ports[arrival.first].port, arrival.second);
        for (++sent; source->counters().received + 200 < sent && !stop.stop_requested();)
          std::this_thread::sleep_for(100us);
      }
      source->end();
    });
    std::vector<std::uint8_t> flags;
    std::vector<std::uint8_t> stream;
    const sluice::report done = both.run({received, *source}, {flags, stream},
                                         {.device = sluice::device::parse(seed % 2 == 0 ? "cpu" : "simulated"),
                                          .chunk = 1 + random() % 20,
                                          .max_delay = seed < 4 ? 1h : std::chrono::nanoseconds(20us)});
    REQUIRE(std::ranges::equal(std::as_bytes(std::span(stream)), feed.stream));
    REQUIRE(std::ranges::equal(std::as_bytes(std::span(flags)), feed.received));
    REQUIRE(done.dropped * 6 * 32 == std::ranges::count(feed.absent, true));
    feed.check_counters(*source);
  }
}

TEST_CASE("a run reads its first socket on while the second is silent, and refuses `received` alone") {
  const auto first = sluice::input<std::uint8_t>("first");
  const auto second = sluice::input<std::uint8_t>("second");
  const std::array sockets{open_source(loopback(protocol::udp), {.count = 3}),
                           open_source(loopback(protocol::udp), {.count = 1})};
  const std::jthread sender([&](const std::stop_token& stop) {
    const sluice::file_descriptor socket(::socket(AF_INET, SOCK_DGRAM, 0));
    for (const int value : {1, 2, 3}) send_to(socket, sockets[0]->port(), {std::byte(value)});
    while (sockets[0]->counters().bytes < 3 && !stop.stop_requested()) std::this_thread::sleep_for(100us);
    send_to(socket, sockets[1]->port(), bytes(3, std::byte{10}));
  });
  const sluice::pipeline add{sluice::inputs(first, second), sluice::outputs(first + second)};
  std::vector<std::uint8_t> sums;
  add.run({*sockets[0], *sockets[1]}, {sums}, {.device = sluice::device::cpu(), .chunk = 1});
  CHECK(sums == std::vector<std::uint8_t>{11, 12, 13});

  source_options options = instrument{.parts = 1}.options(1);
  options.partial = true;
  const auto parts = open_source(loopback(protocol::udp), options);
  std::vector<std::uint8_t> none;
  CHECK_THROWS_WITH(add.run({sums, parts->received()}, {none}), doctest::Contains("describes another source"));
}

TEST_CASE("several ports end after a count or a silence") {
  const instrument from{.parts = 2, .ports = 2};
  source_options options = from.options(2);
  SUBCASE("count") { options.count = 8; }
  SUBCASE("silence") { options.idle = 20ms; }
  const auto source = open_ports(std::vector(2, loopback(protocol::udp)), options);
  const sluice::file_descriptor socket(::socket(AF_INET, SOCK_DGRAM, 0));
  for (std::uint32_t index = 0; index < 8; ++index)
    send_to(socket, source->ports()[index % 2].port, from.datagram(index / 2, index % 2));
  CHECK(read_all(*source) == from.stream(0, 4));
}

TEST_CASE("layouts with parts that cannot work are refused") {
  CHECK(parse_part("8:u16_le:64").count == 64);
  for (const char* text : {"8:u8", "8:u8:0", "8:u8:257", "8:u32_le:65537", "8:f32:2", "70000:u8:2", "8:u8:2:2"})
    CHECK_THROWS_AS((void)parse_part(text), sluice::usage_error);
  CHECK(parse_urls("udp://[::1]:7000-7005").back().address.port == 7005);
  for (const char* text : {"udp://h:7005-7000", "udp://h:0-3", "udp://h:1-257", "udp://h:1-", "tcp://h:1-2"})
    CHECK_THROWS_AS((void)parse_urls(text), sluice::usage_error);
  CHECK_THROWS_AS((void)parse_url("udp://h:1-2"), sluice::usage_error);

  const url here = loopback(protocol::udp);
  CHECK_THROWS_WITH((void)open_ports({here, here}), doctest::Contains("sequence number"));
  CHECK_THROWS_WITH((void)open_source(here, {.layout = {.part = part_field{}}}), doctest::Contains("sequence number"));
  CHECK_THROWS_WITH((void)open_source(here, {.partial = true}), doctest::Contains("part number"));
  CHECK_THROWS_AS((void)open_source(here)->received(), sluice::usage_error);
}
