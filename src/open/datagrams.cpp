#include "open/datagrams.hpp"

#include <fmt/core.h>

#include <array>
#include <filesystem>

#include "open/opened_reader.hpp"
#include "support/printable.hpp"

namespace sluice::detail {
namespace {

/// Members go last first, so the socket outlives its reader.
struct socket_and_samples {
  std::unique_ptr<net::socket_source> socket;
  std::unique_ptr<io::reader> samples;
};

[[noreturn]] void refuse_datagrams(const std::string& name, const std::string& why) {
  throw usage_error(printable(name + ": " + why));
}

std::size_t stored_channels(const io::read_options& reading) {
  return reading.channels.value_or(reading.iq && !is_complex(reading.type->type) ? 2 : 1);
}

constexpr std::size_t pcap_header_bytes = 24;
constexpr std::array pcapng_magic{std::byte{10}, std::byte{13}, std::byte{13}, std::byte{10}};

/// The header of a pcap file. A pcapng file gives only its magic, since one may simply follow another.
std::vector<std::byte> header_of_capture(const std::string& name, const std::stop_token& stop) {
  const std::unique_ptr<io::reader> file = io::open_reader(name, {.stop = stop, .as_bytes = true});
  std::vector<std::byte> header(pcap_header_bytes);
  for (std::span rest(header); !rest.empty();) {
    const std::optional<std::size_t> count = file->read(rest, source::time_point::max(), stop);
    if (stop.stop_requested()) throw cancelled();
    if (!count) throw error(printable(name + ": is cut off in its header"));
    rest = rest.subspan(*count);
  }
  if (std::equal(pcapng_magic.begin(), pcapng_magic.end(), header.begin())) header.resize(pcapng_magic.size());
  return header;
}

}  // namespace

bool describes_datagrams(const io::read_options& reading, const net::source_options& listening) {
  const net::packet_layout& layout = listening.layout;
  return !reading.ports.empty() || listening.count || listening.partial || layout.header_bytes != 0 ||
         layout.trailer_bytes != 0 || layout.is_numbered() || layout.part ||
         listening.max_gap_bytes != net::source_options{}.max_gap_bytes;
}

io::read_options reading_of_datagrams(const std::string& name, io::read_options reading,
                                      const net::packet_layout& layout) {
  reading.start = 0;
  reading.end.reset();
  if (reading.as_bytes) reading.type = {element_type::u8};
  if (!reading.type) refuse_datagrams(name, "a socket or a capture carries raw samples; give their --type");
  if (!layout.part) return reading;
  const std::size_t parts = layout.part->count;
  if (reading.skip_bytes != 0)
    refuse_datagrams(name, "--skip would move the parts; --header passes over the start of each datagram");
  if (reading.shape.empty()) {
    reading.shape = {parts};
    if (stored_channels(reading) != 1) reading.shape.push_back(stored_channels(reading));
    reading.channels.reset();
  } else if (parts == 0 || reading.shape[0] % parts != 0) {
    refuse_datagrams(name,
                     fmt::format("the first axis of --shape has {}, which the {} parts of --part cannot share evenly",
                                 reading.shape[0], parts));
  }
  return reading;
}

std::unique_ptr<io::reader> open_datagrams(
    const std::string& name, const io::read_options& reading, net::source_options listening,
    const std::function<std::unique_ptr<net::socket_source>(const net::source_options&)>& open) {
  const io::read_options raw = reading_of_datagrams(name, reading, listening.layout);
  if (const std::byte silent = io::detail::silent_byte(raw.type->type); !reading.as_bytes && silent != std::byte{0})
    listening.fill = silent;
  std::size_t item_bytes = size_of(raw.type->type) * (raw.shape.empty() ? stored_channels(raw) : 1);
  for (const std::uint64_t length : raw.shape) item_bytes *= length;
  // Channels lie side by side in one datagram, and an item with a shape may take many.
  const std::size_t parts = listening.layout.part ? std::max<std::size_t>(listening.layout.part->count, 1) : 1;
  listening.frame_bytes = reading.shape.empty() ? item_bytes / parts : size_of(raw.type->type);
  listening.interleave = listening.layout.part && reading.shape.empty();
  if (listening.layout.part && !listening.interleave) listening.payload_bytes = item_bytes / parts;
  if (reading.rate_hz && !listening.bytes_per_second)
    listening.bytes_per_second = *reading.rate_hz * static_cast<double>(item_bytes);

  const auto both = std::make_shared<socket_and_samples>();
  both->socket = open(listening);
  both->samples = io::open_reader(*both->socket, name, raw);
  return std::make_unique<opened_reader>(std::shared_ptr<source>(both, both->samples.get()), both->samples->format(),
                                         both->socket.get());
}

std::unique_ptr<source> join_captures(const std::vector<std::string>& names, const std::stop_token& stop) {
  std::vector<std::string> paths;
  const std::vector<std::byte> header = header_of_capture(names.front(), stop);
  for (const std::string& name : names) {
    paths.push_back(std::filesystem::absolute(name));
    if (header_of_capture(name, stop) == header) continue;
    throw error(printable(name + ": is no capture of the same kind as " + names.front() +
                          "; the files of one stream must agree"));
  }
  const std::uint64_t repeated_bytes = header.size() == pcap_header_bytes ? pcap_header_bytes : 0;
  return concatenate_sources(paths.size(), [=](std::size_t index) {
    return io::open_reader(paths[index],
                           {.skip_bytes = index == 0 ? 0 : repeated_bytes, .stop = stop, .as_bytes = true});
  });
}

}  // namespace sluice::detail
