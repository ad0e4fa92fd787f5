#include "net/sequence.hpp"

#include <algorithm>
#include <string>
#include <vector>

#include "net/parse_number.hpp"
#include "sluice/error.hpp"

namespace sluice::net {
namespace {

std::uint64_t all_ones(std::size_t width_bytes) { return ~std::uint64_t{0} >> (64 - 8 * width_bytes); }

using detail::greatest_value;

template <class Field>
void validate_place(const Field& field, const std::string& what) {
  if (field.width_bytes < 1 || field.width_bytes > 8) {
    throw usage_error("a " + what + " number is 1 to 8 bytes wide, not " + std::to_string(field.width_bytes));
  }
  if (field.offset_bytes > detail::max_datagram_bytes - field.width_bytes) {
    throw usage_error(what + " offset " + std::to_string(field.offset_bytes) + " is beyond the longest datagram");
  }
}

void validate_field(const part_field& field, bool is_read) {
  validate_place(field, "part");
  const std::uint64_t most = is_read && field.width_bytes == 1 ? 256 : 65'536;
  if (field.count == 0 || field.count > most) {
    throw usage_error("the count of parts must be 1 to " + std::to_string(most) + ", not " +
                      std::to_string(field.count));
  }
}

void validate_field(const sequence_field& field) {
  using std::to_string;
  validate_place(field, "sequence");
  if (greatest_value(field) > all_ones(field.width_bytes)) {
    throw usage_error("a sequence number of " + to_string(8 * field.width_bytes) + " bits cannot wrap at " +
                      to_string(field.wrap));
  }
  if (field.step == 0 || field.step > greatest_value(field) / 2) {
    throw usage_error("sequence step " + to_string(field.step) +
                      " must be at least 1 and less than half of the value at which the counter wraps");
  }
}

/// `OFFSET:TYPE`, and the numbers that follow.
class field_text {
 public:
  field_text(const char* what, std::string_view text) : title_(what + (" '" + std::string(text) + "': ")) {
    for (std::size_t start = 0; start <= text.size(); start += pieces_.back().size() + 1) {
      pieces_.push_back(text.substr(start, text.find(':', start) - start));
    }
  }

  [[nodiscard]] std::size_t size() const { return pieces_.size(); }
  [[noreturn]] void refuse(const std::string& reason) const { throw usage_error(title_ + reason); }

  [[nodiscard]] std::uint64_t number(std::size_t piece) const {
    const auto value = detail::parse_number<std::uint64_t>(pieces_[piece]);
    if (!value) refuse('\'' + std::string(pieces_[piece]) + "' is not a whole number");
    return *value;
  }

  template <class Field>
  [[nodiscard]] Field place() const {
    const std::string_view type = pieces_[1];
    Field field{.offset_bytes = number(0), .width_bytes = type == "u8" ? 1U : 0U};
    for (std::size_t width = 2; width <= 8; ++width) {
      const std::string stem = 'u' + std::to_string(8 * width);
      if (type == stem + "_le" || type == stem + "_be") field.width_bytes = width;
    }
    if (field.width_bytes == 0) refuse("the type is u8, or one of u16, u24, ... u64 followed by _le or _be");
    if (type.ends_with("_le")) field.byte_order = std::endian::little;
    return field;
  }

 private:
  std::string title_;
  std::vector<std::string_view> pieces_;
};

}  // namespace

sequence_field parse_sequence(std::string_view text) {
  const field_text given("sequence", text);
  if (given.size() < 2 || given.size() > 4) given.refuse("write OFFSET:TYPE[:STEP[:WRAP]], as in 8:u16_le:16");
  auto field = given.place<sequence_field>();
  if (given.size() > 2) field.step = given.number(2);
  if (given.size() > 3) field.wrap = given.number(3);
  validate_field(field);
  return field;
}

part_field parse_part(std::string_view text) {
  const field_text given("part", text);
  if (given.size() != 3) given.refuse("write OFFSET:TYPE:COUNT, as in 8:u16_le:64");
  auto field = given.place<part_field>();
  field.count = given.number(2);
  validate_field(field, true);
  return field;
}

void detail::validate(const packet_layout& layout) {
  if (layout.header_bytes >= max_datagram_bytes) {
    throw usage_error("a header of " + std::to_string(layout.header_bytes) + " bytes leaves no room in a datagram");
  }
  if (layout.trailer_bytes >= max_datagram_bytes - layout.header_bytes) {
    throw usage_error("a trailer of " + std::to_string(layout.trailer_bytes) + " bytes leaves no room in a datagram");
  }
  if (layout.numbers && layout.header_bytes == 0) throw usage_error("`numbers` reads the header; give `header_bytes`");
  if (layout.sequence) validate_field(*layout.sequence);
  if (!layout.part) return;
  validate_field(*layout.part, !layout.numbers);
  if (!layout.is_numbered()) throw usage_error("parts are put together by their sequence number; say where that is");
}

std::uint64_t detail::greatest_value(const sequence_field& field) {
  return field.wrap == 0 ? all_ones(field.width_bytes) : field.wrap - 1;
}

std::uint64_t detail::wrapped(const sequence_field& field, std::uint64_t value) {
  return field.wrap == 0 ? value & all_ones(field.width_bytes) : value % field.wrap;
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
