#include <cstdio>

#include "sluice/net/tcp.hpp"
#include "support.hpp"

using namespace net_test;

namespace {

/// A running `socat ARGUMENTS PORT`, which must succeed.
class socat {
 public:
  socat(const std::string& arguments, std::uint16_t port, const bytes& standard_input = {})
      // NOLINTNEXTLINE(bugprone-command-processor)
      : pipe_(::popen(("socat " + arguments + std::to_string(port)).c_str(), "w")) {
    REQUIRE(pipe_ != nullptr);
    for (const std::byte each : standard_input) std::fputc(std::to_integer<int>(each), pipe_);
  }
  socat(const socat&) = delete;
  ~socat() { CHECK(::pclose(pipe_) == 0); }

 private:
  std::FILE* pipe_;
};

}  // namespace

TEST_CASE("socat can be the sender") {
  const bytes data = noise(20'011, 1);
  const auto tcp = open_source(loopback(protocol::tcp_listen));
  const auto udp = open_source(loopback(protocol::udp), {.idle = 50ms});
  {
    const socat tcp_sender("-u -b 1461 STDIN TCP:127.0.0.1:", tcp->port(), data);
    const socat udp_sender("-u -b 1461 STDIN UDP:127.0.0.1:", udp->port(), data);
  }
  CHECK(read_all(*tcp) == data);
  CHECK(read_all(*udp) == data);
}

TEST_CASE("socat can echo a connection") {
  const bytes data = noise(20'011, 2);
  tcp_listener listener({"127.0.0.1", 0});
  const socat echo("-t 30 PIPE TCP:127.0.0.1:", listener.port());
  const auto connection = listener.accept({});
  connection->write(data, {});
  connection->close({});
  CHECK(read_all(*connection) == data);
}
