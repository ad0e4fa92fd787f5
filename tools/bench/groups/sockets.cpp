// sluice's socket sources against bare receive loops. The sender is the same for both.
#include <arpa/inet.h>
#include <netinet/udp.h>
#include <sys/socket.h>

#include <atomic>
#include <cstring>
#include <fstream>
#include <future>
#include <random>
#include <thread>

#include "examples/beamformer.hpp"
#include "groups/groups.hpp"
#include "harness/files.hpp"
#include "sluice/net/socket.hpp"
#include "work/staging.hpp"
#include "work/values.hpp"

namespace bench {
namespace {

namespace net = sluice::net;

constexpr std::chrono::seconds patience(5);

/// Each of its calls gives up after `patience`.
class loopback_socket : public descriptor {
 public:
  explicit loopback_socket(int type)
      : descriptor(checked(::socket(AF_INET, type | SOCK_CLOEXEC, 0), "opening a socket")) {
    const timeval limit{.tv_sec = patience.count()};
    for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO}) {
      checked(::setsockopt(get(), SOL_SOCKET, option, &limit, sizeof limit), "setting a timeout");
    }
  }

  [[nodiscard]] std::uint16_t bind_any_port() const {
    sockaddr_in local = address_of(0);
    socklen_t size = sizeof local;
    checked(::bind(get(), reinterpret_cast<sockaddr*>(&local), size), "binding");
    checked(::getsockname(get(), reinterpret_cast<sockaddr*>(&local), &size), "asking for a port");
    return ntohs(local.sin_port);
  }

  void set(int level, int option, std::size_t value) const {
    const auto given = static_cast<int>(value);
    checked(::setsockopt(get(), level, option, &given, sizeof given), "setting an option");
  }

  /// Asks for the buffer that sluice asks for, in the same way, and returns what Linux grants.
  std::size_t enlarge_buffer() const {
    int bytes = static_cast<int>(net::source_options{}.receive_buffer_bytes);
    for (const int option : {SO_RCVBUF, SO_RCVBUFFORCE}) ::setsockopt(get(), SOL_SOCKET, option, &bytes, sizeof bytes);
    socklen_t size = sizeof bytes;
    checked(::getsockopt(get(), SOL_SOCKET, SO_RCVBUF, &bytes, &size), "asking for the buffer's size");
    return bytes / 2;
  }

  void connect(std::uint16_t port) const {
    const sockaddr_in peer = address_of(port);
    checked(::connect(get(), reinterpret_cast<const sockaddr*>(&peer), sizeof peer), "connecting");
  }

  void send(std::span<const std::byte> bytes) const {
    while (!bytes.empty()) {
      bytes = bytes.subspan(checked(::send(get(), bytes.data(), bytes.size(), MSG_NOSIGNAL), "sending"));
    }
  }

 private:
  static sockaddr_in address_of(std::uint16_t port) {
    return {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
  }
};

/// Receives some bytes into a buffer, and returns how many. Zero is the end.
using receiver = std::function<std::size_t(std::span<std::byte>)>;

void receive_all(const receiver& receive, std::span<std::byte> into) {
  while (!into.empty()) {
    const std::size_t count = receive(into.first(std::min(into.size(), MiB)));
    require(count != 0, "the stream ended early");
    into = into.subspan(count);
  }
}

receiver reading(sluice::source& from) {
  return
      [&from](std::span<std::byte> into) { return from.read(into, sluice::source::time_point::max(), {}).value_or(0); };
}

struct transfer {
  transfer(arena from, std::size_t bytes)
      : sent(fill_with(from.take<std::byte>(bytes), noise_byte)), received(from.take<std::byte>(bytes)) {}

  std::span<std::byte> sent;
  std::span<std::byte> received;
};

/// Each `turn` moves all of the data, and returns the seconds that count.
void race_receivers(workbench& bench, const transfer& data, const std::function<double()>& bare_turn,
                    const std::function<double()>& sluice_turn) {
  const auto entry = [&](const char* name, const std::function<double()>& turn) {
    return contender{name, "GB/s", [&] {
                       double seconds = 0;
                       seconds_of([&] { seconds = turn(); }, expect_copy(data.sent, data.received));
                       return std::vector{1e-9 * static_cast<double>(data.sent.size()) / seconds};
                     }};
  };
  const auto [bare, ours] = bench.race(bench.rounds(), entry("bare loop", bare_turn), entry("sluice", sluice_turn));
  bench.compare("sluice / bare loop", ours / bare, {at_least(0.8)});
}

double stream_through(const loopback_socket& sender, const receiver& receive, const transfer& data) {
  return seconds_of([&] {
    auto sending = std::async(std::launch::async, [&] { sender.send(data.sent); });
    receive_all(receive, data.received);
    sending.get();
  });
}

void tcp_on_loopback(workbench& bench) {
  const transfer data(bench.pageable(), bench.scaled(128 * MiB));
  const auto bare = [&] {
    const loopback_socket listener(SOCK_STREAM);
    const loopback_socket sender(SOCK_STREAM);
    const std::uint16_t port = listener.bind_any_port();
    checked(::listen(listener.get(), 1), "listening");
    sender.connect(port);
    const descriptor peer(checked(::accept(listener.get(), nullptr, nullptr), "accepting"));
    const auto receive = [&](std::span<std::byte> into) {
      return checked(::recv(peer.get(), into.data(), into.size(), 0), "receiving");
    };
    return stream_through(sender, receive, data);
  };
  const auto ours = [&] {
    const auto source = net::open_source({net::protocol::tcp_listen, {"127.0.0.1", 0}}, {.idle = patience});
    const loopback_socket sender(SOCK_STREAM);
    sender.connect(source->port());
    return stream_through(sender, reading(*source), data);
  };
  race_receivers(bench, data, bare, ours);
}

/// Sends as fast as its receiver takes the datagrams, and never more than the receive buffer holds.
class paced_sender {
 public:
  /// `taken` gives how many the receiver has had.
  paced_sender(std::uint16_t port, std::size_t datagram_bytes, std::function<std::uint64_t()> taken)
      : socket_(SOCK_DGRAM),
        datagram_bytes_(datagram_bytes),
        most_ahead_(socket_.enlarge_buffer() * 3 / 8 / datagram_bytes),
        taken_(std::move(taken)) {
    socket_.connect(port);
    socket_.set(SOL_UDP, UDP_SEGMENT, datagram_bytes);
  }

  void send(std::span<const std::byte> datagrams) {
    while (!datagrams.empty()) {
      wait_until([&] { return sent_ < allowed_ || sent_ < (allowed_ = taken_() + most_ahead_); });
      const std::size_t count = std::min(datagrams.size(), std::size_t{65'000}) / datagram_bytes_;
      socket_.send(datagrams.first(count * datagram_bytes_));
      datagrams = datagrams.subspan(count * datagram_bytes_);
      sent_ += count;
    }
  }

  template <class Ready>
  static void wait_until(Ready ready) {
    if (ready()) return;
    for (const double start = now_seconds(); !ready(); std::this_thread::sleep_for(std::chrono::microseconds(50)))
      require(now_seconds() < start + static_cast<double>(patience.count()), "the receiver stands still");
  }

 private:
  loopback_socket socket_;
  std::size_t datagram_bytes_;
  std::uint64_t most_ahead_;
  std::function<std::uint64_t()> taken_;
  std::uint64_t sent_ = 0;
  std::uint64_t allowed_ = 0;
};

/// A datagram of a plain feed: its number, and 8 KiB of ones.
struct numbered_ones {
  static constexpr std::size_t burst = 7;

  std::uint64_t number = 0;
  std::array<std::uint32_t, 2048> ones{};
};

void send_ones(std::uint16_t port, std::uint64_t datagrams, std::function<std::uint64_t()> taken) {
  paced_sender sender(port, sizeof(numbered_ones), std::move(taken));
  std::vector<numbered_ones> burst(numbered_ones::burst);
  for (numbered_ones& each : burst) each.ones.fill(1);
  for (std::uint64_t number = 0; number < datagrams;) {
    for (numbered_ones& each : burst) each.number = number++;
    sender.send(std::as_bytes(std::span(burst)));
  }
}

/// The ceiling: it only receives, into a ring of 8 MiB.
void receive_by_hand(std::uint64_t datagrams) {
  constexpr std::size_t message_bytes = 64 * KiB;
  const loopback_socket socket(SOCK_DGRAM);
  socket.set(SOL_UDP, UDP_GRO, 1);
  socket.enlarge_buffer();
  const std::uint16_t port = socket.bind_any_port();
  std::atomic<std::uint64_t> taken = 0;
  auto sending = std::async(std::launch::async, [&] { send_ones(port, datagrams, [&] { return taken.load(); }); });
  std::vector<std::byte> ring(8 * MiB);
  for (std::size_t at = 0; taken < datagrams; at = (at + message_bytes) % ring.size())
    taken += checked(::recv(socket.get(), &ring[at], message_bytes, 0), "receiving") / sizeof(numbered_ones);
  sending.get();
}

template <class Pipeline, std::size_t... Feed>
void race_feeds(workbench& bench, const Pipeline& sum, std::index_sequence<Feed...> /*feeds*/, std::uint64_t bursts,
                const std::vector<goal>& goals) {
  constexpr std::size_t feeds = sizeof...(Feed);
  const std::uint64_t datagrams = bench.scaled(bursts) * numbered_ones::burst;
  const std::uint64_t bytes = feeds * datagrams * sizeof(numbered_ones::ones);
  const auto by_sluice = [&] {
    const net::source_options options{
        .idle = patience, .count = datagrams, .layout = {8, net::parse_sequence("0:u64_le")}};
    const std::array from{((void)Feed, net::open_source({net::protocol::udp, {"127.0.0.1", 0}}, options))...};
    std::array sending{std::async(std::launch::async, send_ones, from[Feed]->port(), datagrams,
                                  [&] { return from[Feed]->counters().received; })...};
    std::vector<std::uint64_t> total;
    sum.run({*from[Feed]...}, {total}, sluice::schedule{});
    for (std::future<void>& each : sending) each.get();
    require(total.at(0) == bytes / sizeof(std::uint32_t), "the sum lacks some datagrams");
  };
  const auto by_hand = [&] { on_threads(feeds, [&](unsigned) { receive_by_hand(datagrams); }); };
  const auto [bare, ours] = bench.race(bench.rounds(5), rate("bare receiving threads", bytes, by_hand),
                                       rate("sluice, with a sum", bytes, by_sluice));
  bench.compare("sluice / bare threads", ours / bare, goals);
}

void one_feed(workbench& bench) {
  race_feeds(bench, sum_of_bits(), std::make_index_sequence<1>(), 30'000, {at_least(0.85), at_least(1)});
}

void six_feeds(workbench& bench) {
  race_feeds(bench, sum_of_six(), std::make_index_sequence<6>(), 15'000, {at_least(0.7), at_least(0.9)});
}

std::size_t resident_bytes() {
  std::size_t all_pages = 0;
  std::size_t resident_pages = 0;
  std::ifstream("/proc/self/statm") >> all_pages >> resident_pages;
  return resident_pages * ::sysconf(_SC_PAGESIZE);
}

/// The beamformer's antennas on six ports. They send the same few stretches over and over, shuffled, with new times.
class antenna_array final : public sluice::sink {
 public:
  static constexpr std::size_t ports = 6;
  static constexpr std::size_t stretches = beamformer_job::summed_stretches;
  static constexpr std::size_t round_bytes =
      stretches * beamformer_job::antennas * sizeof(beamformer_job::datagram::samples);

  antenna_array() {
    std::vector<beamformer_job::datagram> all = beamformer_job::make_up(stretches);
    expected_ = beamformer_job::by_plain_loop(all, stretches);
    std::ranges::shuffle(all, std::minstd_rand(1));
    for (const beamformer_job::datagram& each : all) of_port_[each.antenna % ports].push_back(each);
  }

  /// Runs the beamformer over so many rounds, and checks its results.
  void run(std::uint64_t rounds) {
    net::source_options options = beamformer_job::listening();
    options.idle = options.patience = patience;
    options.count = rounds * stretches * beamformer_job::antennas;
    const auto feed = net::open_ports(std::vector(ports, net::url{net::protocol::udp, {"127.0.0.1", 0}}), options);
    sluice::source& came = feed->received();
    for (std::atomic<std::uint64_t>& each : rounds_sent_) each = 0;
    checked_rounds_ = 0;
    auto sending =
        std::async(std::launch::async, [&] { on_threads(ports, [&](unsigned port) { send(*feed, port, rounds); }); });
    pinned_bytes = beamformer_.explain({*feed, came}, {*this}).pinned_bytes;
    beamformer_.run({*feed, came}, {*this}, sluice::schedule{});
    sending.get();
    require(feed->counters().lost == 0 && checked_rounds_ == rounds, "some datagrams were lost");
  }

  void write(std::span<const std::byte> bytes, const std::stop_token& /*stop*/) override {
    const std::span found(reinterpret_cast<const float*>(bytes.data()), bytes.size() / sizeof(float));
    for (std::size_t at = 0; at < found.size(); at += expected_.size()) {
      require(beamformer_job::agree(found.subspan(at, expected_.size()), expected_),
              "the beams are not the plain loop's");
      on_round(++checked_rounds_);
    }
  }

  std::function<void(std::uint64_t)> on_round = [](std::uint64_t) {};
  std::size_t pinned_bytes = 0;

 private:
  /// Antennas share a clock, so no sender gets more than half the window ahead of another.
  void send(const net::socket_source& to, std::size_t port, std::uint64_t rounds) {
    const std::uint64_t most_apart = net::source_options{}.window_datagrams / 2 / stretches;
    paced_sender sender(to.ports()[port].port, sizeof(beamformer_job::datagram),
                        [&] { return to.ports()[port].received; });
    std::vector<beamformer_job::datagram> own = of_port_[port];
    for (std::uint64_t round = 0; round < rounds; rounds_sent_[port] = ++round) {
      paced_sender::wait_until(
          [&] { return std::ranges::all_of(rounds_sent_, [&](auto& each) { return each + most_apart > round; }); });
      sender.send(std::as_bytes(std::span(own)));
      for (beamformer_job::datagram& each : own) each.time += stretches * beamformer_job::samples_per_datagram;
    }
  }

  beamformer_job::pipeline beamformer_ = beamformer_job::define();
  std::vector<float> expected_;
  std::array<std::vector<beamformer_job::datagram>, ports> of_port_;
  std::array<std::atomic<std::uint64_t>, ports> rounds_sent_{};
  std::uint64_t checked_rounds_ = 0;
};

void parts_through_the_beamformer(workbench& bench) {
  antenna_array array;
  const std::uint64_t rounds = bench.scaled(bench.has_gpu() ? 6000 : 200);
  const auto [ours] =
      bench.race(bench.rounds(5), rate("sluice", rounds * antenna_array::round_bytes, [&] { array.run(rounds); }));
  bench.compare("GB/s", ours.median(), {at_least(12.5), at_least(25)});
}

void memory_of_a_long_feed(workbench& bench) {
  antenna_array array;
  const std::uint64_t tenth = bench.scaled(4000);
  std::vector<double> resident_mib;
  array.on_round = [&](std::uint64_t round) {
    if (round == tenth || round == 10 * tenth) resident_mib.push_back(static_cast<double>(resident_bytes()) / MiB);
  };
  array.run(10 * tenth);
  bench.add({"resident after a tenth", "MiB", {resident_mib.at(0)}});
  bench.add({"resident at the end", "MiB", {resident_mib.at(1)}});
  bench.compare("MiB gained", resident_mib[1] - resident_mib[0], {at_most(32)});
  bench.compare("pinned MiB", static_cast<double>(array.pinned_bytes) / MiB,
                {at_most(static_cast<double>(sluice::schedule{}.memory) / MiB)});
}

}  // namespace

std::vector<bench_case> socket_cases() {
  return {
      {"TCP on loopback", needs::nothing, tcp_on_loopback},
      {"one UDP feed", needs::nothing, one_feed},
      {"six UDP feeds", needs::nothing, six_feeds},
      {"64 parts on six ports, through the beamformer", needs::nothing, parts_through_the_beamformer},
      {"the memory of a long feed", needs::gpu, memory_of_a_long_feed},
  };
}

}  // namespace bench
