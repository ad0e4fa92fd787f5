#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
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

struct packet_layout {
  std::size_t header_bytes = 0;  ///< What comes before the payload in each datagram.
  std::optional<sequence_field> sequence;
};

/// Parses `OFFSET:TYPE[:STEP[:WRAP]]`, as in `8:u16_le:16`, or throws `usage_error`.
/// TYPE is `u8`, or one of `u16`, `u24`, … `u64` followed by `_le` or `_be`.
[[nodiscard]] sequence_field parse_sequence(std::string_view text);

}  // namespace sluice::net
