// A TCP service that answers 15 clients through one pipeline. One client stalls and one disconnects, and the others
// do not notice. A request is 256 floats each of A, B and D; its answer is the 256 floats of (A + B) + D.
#include <array>
#include <chrono>
#include <cstdio>
#include <future>
#include <thread>
#include <vector>

#include "chain.hpp"
#include "example.hpp"
#include "sluice/net/tcp.hpp"

namespace {

using namespace std::chrono_literals;
using sluice::net::tcp_connection;
using chain_service = sluice::service<sluice::in<float, float, float>, sluice::out<float>>;
using values = std::array<float, 256>;
using request = std::array<values, 3>;

constexpr int clients = 15;
constexpr int requests_each = 200;

/// False if the peer closes, or is silent for half a minute, before all of `message` has come.
template <class Message>
bool receive(tcp_connection& peer, Message& message, const std::stop_token& stop = {}) {
  std::span<std::byte> missing = std::as_writable_bytes(std::span(message));
  while (!missing.empty()) {
    const std::size_t got = peer.read(missing, std::chrono::steady_clock::now() + 30s, stop).value_or(0);
    if (got == 0) return false;
    missing = missing.subspan(got);
  }
  return true;
}

/// One client's session. It has a thread and a producer of its own, so its waits and failures are its own too.
void answer(tcp_connection& client, const chain_service& service, const std::stop_token& stop) {
  auto producer = service.connect();
  request asked;
  values result;
  while (receive(client, asked, stop)) {
    producer.call({asked[0], asked[1], asked[2]}, {result});
    client.write(std::as_bytes(std::span(result)), stop);
  }
}

void accept_clients(const std::stop_token& stop, sluice::net::tcp_listener& listener, const chain_service& service) {
  std::vector<std::future<void>> sessions;
  while (auto client = listener.accept(stop)) {
    std::erase_if(sessions, [](auto& each) { return each.wait_for(0s) == std::future_status::ready; });
    sessions.push_back(std::async(std::launch::async, [&, peer = std::move(client)]() mutable {
      try {
        answer(*peer, service, stop);
      } catch (const sluice::error& failure) {
        std::fprintf(stderr, "a session ended: %s\n", failure.what());
      }
      peer.reset();
    }));
  }
}

request make_request(int client, int number) {
  request made;
  made[0].fill(static_cast<float>(client * 1'000'000));
  made[1].fill(static_cast<float>(number * 1000));
  for (std::size_t index = 0; index < made[2].size(); ++index) made[2][index] = static_cast<float>(index);
  return made;
}

void expect_answer(tcp_connection& server, const request& asked) {
  values result;
  expect(receive(server, result), "the service answers");
  for (std::size_t index = 0; index < result.size(); ++index) {
    expect(result[index] == asked[0][index] + asked[1][index] + asked[2][index], "each client gets its own answers");
  }
}

void be_a_good_client(const sluice::net::address& address, int client) {
  const auto server = sluice::net::connect(address);
  for (int number = 0; number < requests_each; ++number) {
    const request asked = make_request(client, number);
    server->write(std::as_bytes(std::span(asked)), {});
    expect_answer(*server, asked);
  }
}

}  // namespace

void run_example(const sluice::device& device) {
  const chain_service service = sluice::ready::fused_chain().serve({.device = device, .chunk = values().size()});
  sluice::net::tcp_listener listener({"127.0.0.1", 0});
  const std::jthread server(accept_clients, std::ref(listener), std::cref(service));
  const sluice::net::address address{"127.0.0.1", listener.port()};

  // One client stops in the middle of a request. Another leaves without reading its answers.
  const request late = make_request(0, 0);
  const std::span<const std::byte> late_bytes = std::as_bytes(std::span(late));
  const auto stalled = sluice::net::connect(address);
  stalled->write(late_bytes.first(1001), {});
  const std::vector<request> abandoned(8, make_request(1, 0));
  sluice::net::connect(address)->write(std::as_bytes(std::span(abandoned)), {});

  std::vector<std::future<void>> others;
  for (int client = 2; client < clients; ++client) {
    others.push_back(std::async(std::launch::async, be_a_good_client, address, client));
  }
  for (std::future<void>& each : others) each.get();

  stalled->write(late_bytes.subspan(1001), {});
  expect_answer(*stalled, late);

  const sluice::report done = service.report();
  std::printf("%llu messages from %d clients on %s; in the pipeline, median %.0f us and p99 %.0f us\n",
              static_cast<unsigned long long>(done.chunks), clients, done.device.c_str(), done.latency.median * 1e6,
              done.latency.p99 * 1e6);
}
