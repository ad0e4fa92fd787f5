#include "net/datagram.hpp"

#include <fmt/core.h>

#include <array>
#include <cmath>

#include "net/sequence.hpp"

namespace sluice::net::detail {
namespace {

constexpr std::size_t most_window_stretches = 1024;

/// The value of a field in the header or the payload, or nothing if the datagram is too short to have it.
template <class Field>
std::optional<std::uint64_t> read_field(const Field& field, std::span<const std::byte> header,
                                        std::span<const std::byte> payload) {
  if (field.offset_bytes + field.width_bytes > header.size() + payload.size()) return std::nullopt;
  std::uint64_t value = 0;
  for (std::size_t index = 0; index < field.width_bytes; ++index) {
    const std::size_t at = field.offset_bytes + index;
    const std::byte each = at < header.size() ? header[at] : payload[at - header.size()];
    value |= std::to_integer<std::uint64_t>(each) << shift_bits(field, index);
  }
  return value;
}

bool fits_layout(const source_options& options, std::size_t payload_bytes) {
  if (payload_bytes != options.payload_bytes.value_or(payload_bytes)) return false;
  return !options.layout.part || (payload_bytes != 0 && payload_bytes % options.frame_bytes == 0 &&
                                  payload_bytes * options.layout.part->count <= most_stretch_bytes);
}

}  // namespace

datagram take_apart(const source_options& options, std::span<const std::byte> bytes, const std::byte* payload) {
  const packet_layout& layout = options.layout;
  const std::size_t payload_bytes = payload_bytes_in(layout, bytes.size());
  datagram found{.rejected_as = &counters::malformed};
  if (bytes.size() < layout.header_bytes + layout.trailer_bytes || !fits_layout(options, payload_bytes)) return found;
  const std::span header = bytes.first(layout.header_bytes);
  found.payload = {payload != nullptr ? payload : header.data() + header.size(), payload_bytes};

  std::optional<std::uint64_t> number = 0;
  std::optional<std::uint64_t> part = 0;
  if (layout.numbers) {
    const std::optional<datagram_numbers> given = layout.numbers(header);
    if (!given) return {.rejected_as = &counters::stray};
    number = given->sequence;
    part = given->part;
  } else {
    if (layout.sequence) number = read_field(*layout.sequence, header, found.payload);
    if (layout.part) part = read_field(*layout.part, header, found.payload);
  }
  if (!number || !part || *part >= (layout.part ? layout.part->count : 1)) return found;
  found.rejected_as = nullptr;
  found.number = layout.sequence ? wrapped(*layout.sequence, *number) : *number;
  found.part = *part;
  return found;
}

void validate(const source_options& options) {
  const packet_layout& layout = options.layout;
  validate(layout);
  if (options.window_datagrams > most_window_stretches) {
    throw usage_error(
        fmt::format("a window holds at most {} datagrams, not {}", most_window_stretches, options.window_datagrams));
  }
  if (options.max_gap_bytes > std::uint64_t{1} << 40U) {
    throw usage_error(fmt::format("at most 1 TiB can be filled in one gap, not {} bytes", options.max_gap_bytes));
  }
  if (!layout.part && (options.partial || options.interleave)) {
    throw usage_error(fmt::format("`{}` is for datagrams with a part number; say where that is",
                                  options.partial ? "partial" : "interleave"));
  }
  if (layout.part && options.frame_bytes == 0) throw usage_error("a frame needs at least one byte");
  if (options.bytes_per_second && !(*options.bytes_per_second > 0 && std::isfinite(*options.bytes_per_second))) {
    throw usage_error(fmt::format("the rate must be above 0 bytes a second, not {}", *options.bytes_per_second));
  }
  if (!options.payload_bytes) return;
  const std::size_t most = payload_bytes_in(layout, max_datagram_bytes);
  if (*options.payload_bytes == 0 || *options.payload_bytes > most) {
    throw usage_error(fmt::format("a datagram's payload must be 1 to {} bytes, not {}", most, *options.payload_bytes));
  }
  if (!fits_layout(options, *options.payload_bytes)) {
    throw usage_error(fmt::format("a part of {} bytes must hold whole frames of {}, and a stretch at most 1 GiB",
                                  *options.payload_bytes, options.frame_bytes));
  }
}

}  // namespace sluice::net::detail
