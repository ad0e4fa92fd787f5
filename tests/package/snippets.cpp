// Code from the manual that needs files or peers, and so is compiled but not run.
#include <array>
#include <future>
#include <iostream>
#include <sluice/fft/fft.hpp>
#include <sluice/io/reader.hpp>
#include <sluice/io/writer.hpp>
#include <sluice/net/socket.hpp>
#include <sluice/net/tcp.hpp>
#include <sluice/sluice.hpp>

using namespace std::chrono_literals;

void from_formats() {
  auto in = sluice::io::open_reader("capture.npz:iq");         // a sluice::source
  auto out = sluice::io::open_writer("iq.npy", in->format());  // a sluice::sink
  // ... run ...
  out->commit();
  for (const std::string& line : in->notices()) std::cerr << line << '\n';
}

void from_pipelines() {
  const auto x = sluice::input<float>("x");
  const auto bins = sluice::fft::forward(sluice::frames(x, 1000));  // 501 complex values a frame
  const auto again = sluice::fft::inverse_real(bins, 1000);
}

void from_filters() {
  const auto iq = sluice::input<std::complex<float>>("iq");
  const sluice::table response(std::vector<float>(1024, 0.5F), sluice::dims{1024});
  const auto shaped = sluice::fft::inverse(sluice::fft::forward(sluice::frames(iq, 1024)) * response);  // One kernel.
}

void from_network(const std::stop_token& stop) {
  namespace net = sluice::net;
  auto lidar = net::open_source(*net::parse_url("udp://127.0.0.1:7502"),
                                {.idle = 2s, .layout = {.sequence = net::parse_sequence("8:u16_le:16:1024")}});

  const net::source_options layout{.layout = {.header_bytes = 16,
                                              .sequence = net::parse_sequence("0:u64_le"),
                                              .part = net::parse_part("8:u16_le:64")},
                                   .partial = true};
  auto antennas = net::open_ports(net::parse_urls("udp://127.0.0.1:7000-7005"), layout);
  sluice::source& came = antennas->received();

  const auto numbers = [](std::span<const std::byte> header) -> std::optional<net::datagram_numbers> {
    if (header[0] >> 4 != std::byte{1}) return std::nullopt;
    return net::datagram_numbers{std::to_integer<unsigned>(header[1]), std::to_integer<unsigned>(header[7])};
  };
  const net::packet_layout vita{20, net::sequence_field{.wrap = 16}, net::part_field{.count = 4}, numbers, 4};

  net::tcp_listener listener({"127.0.0.1", 7000});
  std::vector<std::future<void>> sessions;
  while (auto client = listener.accept(stop)) {
    std::erase_if(sessions, [](auto& each) { return each.wait_for(0s) == std::future_status::ready; });
    sessions.push_back(std::async(std::launch::async, [stop, client = std::move(client)] {
      std::array<std::byte, 4096> buffer;
      while (auto count = client->read(buffer, sluice::source::time_point::max(), stop).value_or(0)) {
        client->write(std::span(buffer).first(count), stop);
      }
      client->close(stop);
    }));
  }
}
