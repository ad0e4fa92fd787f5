#include "cli/socket_counters.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "support/text.hpp"

namespace sluice::cli {
namespace {

constexpr std::size_t most_gaps_listed = 5;

constexpr auto datagram_counters = std::to_array<std::pair<const char*, std::uint64_t net::counters::*>>({
    {"received", &net::counters::received},
    {"delivered", &net::counters::delivered},
    {"lost", &net::counters::lost},
    {"reordered", &net::counters::reordered},
    {"repeated", &net::counters::repeated},
    {"late", &net::counters::late},
    {"stray", &net::counters::stray},
    {"malformed", &net::counters::malformed},
    {"incomplete", &net::counters::incomplete},
    {"kernel_drops", &net::counters::kernel_drops},
    {"restarts", &net::counters::restarts},
    {"gaps", &net::counters::gaps},
    {"ragged", &net::counters::ragged},
    {"other_senders", &net::counters::other_senders},
});

std::string ports_and_parts_as_json(const net::socket_source& socket) {
  std::string json = R"(, "ports": [)";
  for (const net::port_counters& each : socket.ports()) {
    json += fmt::format(R"({}{{"port": {}, "received": {}, "lost": {}, "kernel_drops": {}}})",
                        json.ends_with('[') ? "" : ", ", each.port, each.received, each.lost, each.kernel_drops);
  }
  json += R"(], "parts": [)";
  for (const net::part_counters& each : socket.parts()) {
    json += fmt::format(R"({}{{"arrived": {}, "lost": {}, "port": {}}})", json.ends_with('[') ? "" : ", ", each.arrived,
                        each.lost, each.port);
  }
  return json + "]";
}

}  // namespace

void describe_datagrams(const std::string& name, const net::socket_source& socket, std::vector<std::string>& lines) {
  const net::counters seen = socket.counters();
  std::string& summary = lines.emplace_back(name + ": datagrams");
  for (const auto& [label, counter] : datagram_counters) {
    if (seen.*counter == 0 && counter != &net::counters::received && counter != &net::counters::lost) continue;
    summary += fmt::format("{} {} {}", counter == &net::counters::received ? "" : ",", label, seen.*counter);
  }
  const std::vector<net::gap> gaps = socket.gaps();
  for (const net::gap& gap : std::span(gaps).last(std::min(gaps.size(), most_gaps_listed))) {
    const std::string what = gap.datagrams == 0
                                 ? "the numbering began anew"
                                 : counted(gap.datagrams, "datagram", digit_style::grouped) + " lost and " +
                                       counted(gap.filled_bytes, "byte", digit_style::grouped) + " filled";
    lines.push_back(fmt::format("{}: at byte {}, {}", name, gap.offset_bytes, what));
  }
  if (seen.ragged == 0) return;
  lines.push_back(fmt::format(
      "{}: {} held no whole number of samples, the first at byte {}; unless the sender splits samples between "
      "datagrams, all that follow are shifted. Check --header, --type and --channels",
      name, counted(seen.ragged, "datagram", digit_style::grouped), seen.first_ragged_offset_bytes));
}

std::string as_json(std::size_t input, const net::socket_source& socket) {
  const net::counters seen = socket.counters();
  std::string json = fmt::format(R"({{"input": {}, "bytes": {})", input, seen.bytes);
  for (const auto& [label, counter] : datagram_counters) json += fmt::format(R"(, "{}": {})", label, seen.*counter);
  std::string places;
  for (const net::gap& gap : socket.gaps()) {
    places += fmt::format(R"({}{{"offset_bytes": {}, "filled_bytes": {}, "datagrams": {}}})",
                          places.empty() ? "" : ", ", gap.offset_bytes, gap.filled_bytes, gap.datagrams);
  }
  return json + ", \"latest_gaps\": [" + places + "]" + ports_and_parts_as_json(socket) + "}";
}

std::string as_metrics(const std::map<std::size_t, net::counters>& of_inputs) {
  std::string text;
  if (of_inputs.empty()) return text;
  for (const auto& [label, counter] : datagram_counters) {
    const std::string name = fmt::format("sluice_udp_{}_total", label);
    text += fmt::format("# HELP {0} The counter '{1}' of a UDP input.\n# TYPE {0} counter\n", name, label);
    for (const auto& [input, seen] : of_inputs)
      text += fmt::format("{}{{input=\"{}\"}} {}\n", name, input, seen.*counter);
  }
  return text;
}

}  // namespace sluice::cli
