#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "sluice/net/layout.hpp"

namespace sluice::net::detail {

/// No UDP datagram is longer, over IPv4 or IPv6.
inline constexpr std::size_t max_datagram_bytes = 65'527;

/// Throws `usage_error` for a layout that no datagram could follow.
void validate(const packet_layout& layout);

/// Where a byte of a sequence or part field belongs in its value.
template <class Field>
std::size_t shift_bits(const Field& field, std::size_t byte_index) {
  return 8 * (field.byte_order == std::endian::little ? byte_index : field.width_bytes - 1 - byte_index);
}

/// The last value before the counter wraps.
std::uint64_t greatest_value(const sequence_field& field);

/// `value` modulo the field's wrap: flags in the higher bits do not count.
std::uint64_t wrapped(const sequence_field& field, std::uint64_t value);

/// Writes `value` at the field's place in `datagram`.
void encode(const sequence_field& field, std::uint64_t value, std::span<std::byte> datagram);

/// The value that follows `value`.
std::uint64_t successor(const sequence_field& field, std::uint64_t value);

/// How many datagrams `to` comes after `from`, the shorter way round; `std::nullopt` if counting never gets there.
std::optional<std::int64_t> distance(const sequence_field& field, std::uint64_t from, std::uint64_t to);

}  // namespace sluice::net::detail
