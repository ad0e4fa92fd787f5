#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string_view>

namespace sluice::net {

/// The unsigned counter that a sender puts in each datagram.
struct sequence_field {
  std::size_t offset_bytes = 0;  ///< From the start of the datagram, in its header or in its payload.
  std::size_t width_bytes = 4;   ///< 1 to 8.
  std::endian byte_order = std::endian::big;
  std::uint64_t step = 1;  ///< What the counter grows by from one datagram to the next.
  std::uint64_t wrap = 0;  ///< The field is taken modulo this; 0 means the whole range of its width.
};

/// The unsigned number that says which part of a stretch a datagram is, such as its antenna. Datagrams with the same
/// sequence number are one stretch.
struct part_field {
  std::size_t offset_bytes = 0;  ///< From the start of the datagram.
  std::size_t width_bytes = 1;   ///< 1 to 8.
  std::endian byte_order = std::endian::big;
  std::size_t count = 1;  ///< Parts are numbered from 0. The most is 65,536.
};

struct datagram_numbers {
  std::uint64_t sequence = 0;
  std::uint64_t part = 0;
};

struct packet_layout {
  std::size_t header_bytes = 0;  ///< What comes before the payload in each datagram.
  std::optional<sequence_field> sequence;
  std::optional<part_field> part;
  /// Gives both numbers, in place of the fields, or nothing for a datagram that is not of the stream. The `step`,
  /// `wrap` and width of `sequence` and the `count` of `part` still apply. Several threads call it at once.
  std::function<std::optional<datagram_numbers>(std::span<const std::byte> header)> numbers;
  std::size_t trailer_bytes = 0;  ///< What comes after the payload.

  [[nodiscard]] bool is_numbered() const { return sequence || numbers; }
};

/// Parses `OFFSET:TYPE[:STEP[:WRAP]]`, as in `8:u16_le:16`, or throws `usage_error`.
/// TYPE is `u8`, or one of `u16`, `u24`, … `u64` followed by `_le` or `_be`.
[[nodiscard]] sequence_field parse_sequence(std::string_view text);

/// Parses `OFFSET:TYPE:COUNT`, as in `8:u16_le:64`, or throws `usage_error`.
[[nodiscard]] part_field parse_part(std::string_view text);

}  // namespace sluice::net
