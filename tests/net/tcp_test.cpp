#include "sluice/net/tcp.hpp"

#include <filesystem>
#include <future>
#include <thread>

#include "support.hpp"
#include "support/threads.hpp"

using namespace net_test;
using doctest::Contains;

namespace {

std::ptrdiff_t open_descriptors() { return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {}); }

void echo(tcp_connection& client, const std::stop_token& stop) {
  bytes buffer(4096);
  while (const std::size_t count = client.read(buffer, never, stop).value_or(0)) {
    client.write(std::span(buffer).first(count), stop);
  }
  client.close(stop);
}

/// Writes 4 GiB, which is more than any socket holds.
void flood(sluice::sink& to, const std::stop_token& stop) {
  const bytes block(1 << 16);
  for (int i = 0; i < 1 << 16; ++i) to.write(block, stop);
}

}  // namespace

TEST_CASE("TCP delivers the same bytes however the writes are cut") {
  const bytes data = noise(10'007, 1);
  for (const std::string& host : loopback_hosts()) {
    for (const std::size_t write_bytes : {1, 3, 7, 1461}) {
      CAPTURE(write_bytes);
      const auto input = open_source({protocol::tcp_listen, {host, 0}});
      const std::jthread sender([&] {
        const auto output = open_sink({protocol::tcp, {host, input->port()}});
        for (std::size_t at = 0; at < data.size(); at += write_bytes) {
          output->write(std::span(data).subspan(at, std::min(write_bytes, data.size() - at)), {});
        }
        output->close({});
      });
      CHECK(read_all(*input, 1000) == data);
      CHECK(input->counters().bytes == data.size());
      CHECK(read_all(*input).empty());
    }
  }
}

TEST_CASE("a listening sink serves one receiver, and then stops listening") {
  const bytes data = noise(8'000'000, 2);
  const auto output = open_sink(loopback(protocol::tcp_listen));
  const url where = loopback(protocol::tcp, output->port());
  const std::jthread sender([&] {
    output->write(data, {});
    output->close({});
  });
  CHECK(read_all(*open_source(where)) == data);
  CHECK_THROWS_WITH_AS((void)open_source(where), Contains((to_string(where) + ": Connection refused").c_str()),
                       sluice::error);
}

TEST_CASE("a silent source sleeps until its deadline, a stop, an end or its idle time") {
  for (const protocol kind : {protocol::tcp_listen, protocol::tcp, protocol::udp}) {
    const tcp_listener silent_peer({"127.0.0.1", 0});
    const url where = loopback(kind, kind == protocol::tcp ? silent_peer.port() : 0);
    CAPTURE(to_string(where));
    const auto input = open_source(where);
    bytes buffer(16);
    CHECK(input->read(buffer, at_once, {}) == 0U);

    std::stop_source stopper;
    auto reader = std::async(std::launch::async, [&] { return input->read(buffer, never, stopper.get_token()); });
    CHECK(test::other_threads_fall_asleep());
    CHECK(reader.wait_for(0s) == std::future_status::timeout);
    stopper.request_stop();
    CHECK(reader.get() == 0U);
    CHECK(input->read(buffer, never, stopper.get_token()) == 0U);

    const auto deadline = std::chrono::steady_clock::now() + 20ms;
    CHECK(input->read(buffer, deadline, {}) == 0U);
    CHECK(std::chrono::steady_clock::now() >= deadline);

    const std::stop_source later;
    reader = std::async(std::launch::async, [&] { return input->read(buffer, deadline + 1h, later.get_token()); });
    CHECK(test::other_threads_fall_asleep());
    later.request_stop();
    CHECK(reader.get() == 0U);

    reader = std::async(std::launch::async, [&] { return input->read(buffer, never, {}); });
    CHECK(test::other_threads_fall_asleep());
    CHECK(reader.wait_for(0s) == std::future_status::timeout);
    input->end();
    input->end();
    CHECK(reader.get() == std::nullopt);

    CHECK(open_source(where, {.idle = 10ms})->read(buffer, never, {}) == std::nullopt);
  }
}

TEST_CASE("a port has one owner, and is released with the descriptors") {
  for (const protocol kind : {protocol::tcp_listen, protocol::udp}) {
    const auto descriptors_before = open_descriptors();
    auto input = open_source(loopback(kind));
    const url where = loopback(kind, input->port());
    CHECK_THROWS_WITH_AS((void)open_source(where), Contains("already in use"), sluice::error);
    input.reset();
    CHECK(open_source(where)->port() == where.address.port);
    CHECK(open_descriptors() == descriptors_before);
  }
}

TEST_CASE("ending a TCP source delivers what had arrived, and no more") {
  const bytes data = noise(1000, 3);
  const auto input = open_source(loopback(protocol::tcp_listen));
  const auto output = connect({"127.0.0.1", input->port()});
  output->write(data, {});
  bytes received = read_all(*input, 1, 1);
  input->end();
  append(received, read_all(*input, 1, 1));
  output->write(data, {});
  append(received, read_all(*input));
  CHECK(received == data);
}

TEST_CASE("a write is cancelled on a stalled peer, and fails without a signal on a closed one") {
  tcp_listener listener({"127.0.0.1", 0});
  const auto output = connect({"127.0.0.1", listener.port()});
  auto peer = listener.accept({});
  std::stop_source stopper;
  auto writer = std::async(std::launch::async, [&] { flood(*output, stopper.get_token()); });
  CHECK(writer.wait_for(50ms) == std::future_status::timeout);
  stopper.request_stop();
  CHECK_THROWS_AS(writer.get(), sluice::cancelled);

  peer.reset();
  CHECK_THROWS_WITH(output->close({}), Contains("cannot write to tcp://127.0.0.1:"));
  CHECK_THROWS_WITH(flood(*output, {}), Contains("Broken pipe"));
}

TEST_CASE("a service answers fifteen clients while another stalls and another vanishes") {
  tcp_listener listener({"127.0.0.1", 0});
  const address service{"127.0.0.1", listener.port()};
  const std::jthread server([&](const std::stop_token& stop) {
    std::vector<std::future<void>> sessions;  // a failed session keeps its exception to itself
    while (auto client = listener.accept(stop)) {
      sessions.push_back(std::async(std::launch::async, [&stop, client = std::move(client)] { echo(*client, stop); }));
    }
  });
  const auto stalled = connect(service);
  connect(service)->write(noise(20'000, 0), {});

  std::vector<std::unique_ptr<tcp_connection>> clients;
  for (int i = 0; i < 15; ++i) {
    clients.push_back(connect(service));
    clients.back()->write(noise(5000, i), {});
  }
  for (int i = 14; i >= 0; --i) {
    clients[i]->close({});
    CHECK(read_all(*clients[i]) == noise(5000, i));
  }
}
