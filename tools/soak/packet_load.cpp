#include "packet_load.hpp"

#include <fmt/core.h>

#include <array>
#include <future>
#include <thread>

#include "recipe.hpp"
#include "sluice/flow/absent.hpp"
#include "sluice/flow/pipeline.hpp"
#include "sluice/net/socket.hpp"

namespace soak {
namespace {

namespace net = sluice::net;

constexpr word parts = 4;
constexpr word payload_words = 64;
constexpr word stand_in = 1;  // Every value that is sent is even.

struct datagram {
  std::uint32_t sequence;
  std::uint32_t part;
  std::array<word, payload_words> payload;
};

word sent_value(std::uint64_t index) { return static_cast<word>(index * 0x9E3779B2); }

/// Whether the stretch lacks its last part.
bool is_cut(std::uint64_t seed, std::uint64_t stretch) { return stretch > 8 && dice(seed, stretch).one_in(50); }

/// A stretch may be absent though all of it was sent, since a busy kernel drops datagrams.
class stretch_checker final : public sluice::sink {
 public:
  stretch_checker(std::uint64_t seed, ledger& book, post& mine) : seed_(seed), book_(book), mine_(mine) {}

  void write(std::span<const std::byte> bytes, const std::stop_token&) override {
    constexpr std::size_t length = std::size_t{parts} * payload_words;
    for (std::span values(reinterpret_cast<const word*>(bytes.data()), bytes.size() / sizeof(word)); !values.empty();
         values = values.subspan(length), ++stretch_) {
      const bool is_absent = values[0] == stand_in || is_cut(seed_, stretch_);
      for (std::size_t at = 0; at < length; ++at) {
        if (values[at] == (is_absent ? stand_in : sent_value(stretch_ * length + at))) continue;
        return book_.fail(mine_.blame("wrong result", fmt::format("value {} of stretch {} is wrong", at, stretch_)));
      }
      book_.datagrams += is_absent ? 0 : parts;
      mine_.beats += is_absent ? 0 : 1;
    }
  }

 private:
  std::uint64_t seed_;
  ledger& book_;
  post& mine_;
  std::uint64_t stretch_ = 0;
};

void send_stretches(const net::socket_source& to, std::uint64_t seed, const std::stop_token& stop) {
  constexpr word burst = 8;
  std::vector<std::unique_ptr<net::socket_sink>> ports;
  for (const net::port_counters& each : to.ports()) {
    ports.push_back(net::open_sink(net::parse_url(fmt::format("udp://127.0.0.1:{}", each.port)).value(),
                                   {.payload_bytes = sizeof(datagram)}));
  }
  dice roll(seed);
  for (std::uint64_t first = 0; !stop.stop_requested(); first += burst) {
    std::vector<datagram> all;
    for (std::uint64_t number = first * parts; number < (first + burst) * parts; ++number) {
      datagram next{static_cast<std::uint32_t>(number / parts), static_cast<std::uint32_t>(number % parts)};
      for (word at = 0; at < payload_words; ++at) next.payload[at] = sent_value(number * payload_words + at);
      if (next.part + 1 != parts || !is_cut(seed, number / parts)) all.insert(all.end(), roll.one_in(40) ? 2 : 1, next);
    }
    // The stream starts with the first datagram that comes.
    for (std::size_t at = 1; first != 0 && at < all.size(); ++at) std::swap(all[at], all[roll.between(0, at)]);
    for (const datagram& each : all) ports[each.part % ports.size()]->write(std::as_bytes(std::span(&each, 1)), {});
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
}

}  // namespace

void run_packets(const options& chosen, const sluice::device& where, ledger& book, post& mine) {
  mine.begin("the packets");
  constexpr auto little = std::endian::little;
  const net::packet_layout layout{.header_bytes = offsetof(datagram, payload),
                                  .sequence = net::sequence_field{.byte_order = little},
                                  .part = net::part_field{offsetof(datagram, part), 4, little, parts}};
  const auto sockets = net::open_ports(std::vector(2, net::parse_url("udp://127.0.0.1:0").value()), {.layout = layout});
  const auto x = sluice::input<word>("stretches", parts * payload_words);
  const sluice::pipeline concealing(sluice::inputs(x), sluice::outputs(sluice::fill(x, stand_in)));
  stretch_checker checker(chosen.seed, book, mine);

  std::future<void> sender = std::async(std::launch::async, [&] {
    const std::unique_ptr<net::socket_source, void (*)(net::socket_source*)> on_leaving(
        sockets.get(), [](net::socket_source* ending) { ending->end(); });
    send_stretches(*sockets, chosen.seed, book.stop.get_token());
  });
  try {
    concealing.run({*sockets}, {checker}, {.device = where, .chunk = 64});
  } catch (const std::exception& thrown) {
    book.fail(mine.blame("error", thrown.what()));  // That stops the sender.
  }
  sender.get();
}

}  // namespace soak
