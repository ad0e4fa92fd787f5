#include "net/sequence.hpp"

#include <algorithm>
#include <string>
#include <vector>

#include "net/parse_number.hpp"
#include "sluice/error.hpp"

namespace sluice::net {
namespace {

std::uint64_t all_ones(std::size_t width_bytes) { return ~std::uint64_t{0} >> (64 - 8 * width_bytes); }

std::uint64_t greatest_value(const sequence_field& field) {
  return field.wrap == 0 ? all_ones(field.width_bytes) : field.wrap - 1;
}

std::size_t shift_bits(const sequence_field& field, std::size_t byte_index) {
  return 8 * (field.byte_order == std::endian::little ? byte_index : field.width_bytes - 1 - byte_index);
}

void validate_field(const sequence_field& field) {
  using std::to_string;
  if (field.width_bytes < 1 || field.width_bytes > 8) {
    throw usage_error("a sequence number is 1 to 8 bytes wide, not " + to_string(field.width_bytes));
  }
  if (field.offset_bytes > detail::max_datagram_bytes - field.width_bytes) {
    throw usage_error("sequence offset " + to_string(field.offset_bytes) + " is beyond the longest datagram");
  }
  if (greatest_value(field) > all_ones(field.width_bytes)) {
    throw usage_error("a sequence number of " + to_string(8 * field.width_bytes) + " bits cannot wrap at " +
                      to_string(field.wrap));
  }
  if (field.step == 0 || field.step > greatest_value(field) / 2) {
    throw usage_error("sequence step " + to_string(field.step) +
                      " must be at least 1 and less than half of the value at which the counter wraps");
  }
}

std::vector<std::string_view> split_at_colons(std::string_view text) {
  std::vector<std::string_view> parts;
  for (std::size_t start = 0; start <= text.size(); start += parts.back().size() + 1) {
    parts.push_back(text.substr(start, text.find(':', start) - start));
  }
  return parts;
}

}  // namespace

sequence_field parse_sequence(std::string_view text) {
  const auto refusal = [&](const std::string& reason) {
    return usage_error("sequence '" + std::string(text) + "': " + reason);
  };
  const auto number = [&](std::string_view part) {
    if (const auto value = detail::parse_number<std::uint64_t>(part)) return *value;
    throw refusal('\'' + std::string(part) + "' is not a whole number");
  };
  const auto parts = split_at_colons(text);
  if (parts.size() < 2 || parts.size() > 4) throw refusal("write OFFSET:TYPE[:STEP[:WRAP]], as in 8:u16_le:16");

  const std::string_view type = parts[1];
  sequence_field field{.offset_bytes = number(parts[0]), .width_bytes = type == "u8" ? 1U : 0U};
  for (std::size_t width = 2; width <= 8; ++width) {
    const std::string stem = 'u' + std::to_string(8 * width);
    if (type == stem + "_le" || type == stem + "_be") field.width_bytes = width;
  }
  if (field.width_bytes == 0) throw refusal("the type is u8, or one of u16, u24, ... u64 followed by _le or _be");
  if (type.ends_with("_le")) field.byte_order = std::endian::little;
  if (parts.size() > 2) field.step = number(parts[2]);
  if (parts.size() > 3) field.wrap = number(parts[3]);
  validate_field(field);
  return field;
}

void detail::validate(const packet_layout& layout) {
  if (layout.header_bytes >= max_datagram_bytes) {
    throw usage_error("a header of " + std::to_string(layout.header_bytes) + " bytes leaves no room in a datagram");
  }
  if (layout.sequence) validate_field(*layout.sequence);
}

std::uint64_t detail::decode(const sequence_field& field, std::span<const std::byte> bytes) {
  std::uint64_t value = 0;
  for (std::size_t i = 0; i < field.width_bytes; ++i) {
    value |= std::to_integer<std::uint64_t>(bytes[i]) << shift_bits(field, i);
  }
  return field.wrap == 0 ? value : value % field.wrap;
}

void detail::encode(const sequence_field& field, std::uint64_t value, std::span<std::byte> datagram) {
  for (std::size_t i = 0; i < field.width_bytes; ++i) {
    datagram[field.offset_bytes + i] = static_cast<std::byte>(value >> shift_bits(field, i));
  }
}

std::uint64_t detail::successor(const sequence_field& field, std::uint64_t value) {
  const std::uint64_t room = greatest_value(field) - value;
  return field.step <= room ? value + field.step : field.step - room - 1;
}

std::optional<std::int64_t> detail::distance(const sequence_field& field, std::uint64_t from, std::uint64_t to) {
  const std::uint64_t greatest = greatest_value(field);
  const std::uint64_t forward = to >= from ? to - from : greatest - (from - to) + 1;
  const bool ahead = forward <= greatest / 2;
  const std::uint64_t length = ahead ? forward : greatest - forward + 1;
  if (length % field.step != 0) return std::nullopt;
  // The cap lets a caller add the result to a position. No gap that long is ever believed.
  const auto steps = static_cast<std::int64_t>(std::min(length / field.step, std::uint64_t{1} << 60));
  return ahead ? steps : -steps;
}

}  // namespace sluice::net
