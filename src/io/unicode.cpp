#include "io/unicode.hpp"

#include <algorithm>

#include "io/bytes/endian.hpp"
#include "io/bytes/layers.hpp"
#include "sluice/io/printable.hpp"

namespace sluice::io {
namespace detail {
namespace {

constexpr bool is_surrogate(char32_t code_point) { return code_point >= 0xd800 && code_point < 0xe000; }

/// The length of the character that starts `text`, or 0 if it is invalid or steers a terminal.
std::size_t harmless_length(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return lead >= 0x20 && lead != 0x7f ? 1 : 0;
  const std::size_t length = std::countl_one(lead);
  if (length < 2 || length > 4 || length > text.size()) return 0;
  char32_t code = lead & (0x7f >> length);
  for (const char c : text.substr(1, length - 1)) code = code << 6 | (c & 0x3f);
  std::string canonical;
  append_utf8(canonical, code);
  const bool valid = text.starts_with(canonical) && code <= 0x10ffff && !is_surrogate(code);
  const bool steers = code < 0xa0 || code == 0x61c || code == 0x200e || code == 0x200f ||
                      (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
  return valid && !steers ? length : 0;
}

class utf16_source final : public buffered_source {
 public:
  utf16_source(std::unique_ptr<input> text, std::endian order)
      : units_(whole_frames(std::move(text), 2)), order_(order) {}

 private:
  bool produce(std::string& out, time_point deadline, const std::stop_token& stop) override {
    if (!append_some(*units_, stored_, deadline, stop)) return false;
    std::size_t at = 0;
    for (; at + 2 <= stored_.size(); at += 2) {
      const char32_t unit = load<std::uint16_t>(stored_, at, order_);
      if (!is_surrogate(unit)) {
        append_utf8(out, unit);
      } else if (unit < 0xdc00) {
        high_ = unit;
      } else {
        append_utf8(out, 0x10000 + ((high_ & 0x3ff) << 10 | (unit & 0x3ff)));
      }
    }
    stored_.erase(0, at);
    return true;
  }

  std::unique_ptr<source> units_;
  std::endian order_;
  std::string stored_;
  char32_t high_ = 0;
};

}  // namespace

void append_utf8(std::string& text, char32_t code_point) {
  if (code_point < 0x80) {
    text += static_cast<char>(code_point);
    return;
  }
  int following = code_point < 0x800 ? 1 : code_point < 0x10000 ? 2 : 3;
  text += static_cast<char>(0xff80 >> following | code_point >> 6 * following);
  while (following-- > 0) text += static_cast<char>(0x80 | (code_point >> 6 * following & 0x3f));
}

bool looks_like_text(std::string_view start) {
  if (start.starts_with("\xff\xfe") || start.starts_with("\xfe\xff")) return true;
  return std::ranges::none_of(start, [](unsigned char c) { return c < '\t' || (c > '\r' && c < ' ') || c == 0x7f; });
}

std::unique_ptr<input> as_utf8(std::unique_ptr<input> text) {
  if (text->starts_with("\xef\xbb\xbf")) text->skip(3);
  const std::string_view start = text->peek(2);
  if (start.size() < 2) return text;
  const bool marked = start == "\xff\xfe" || start == "\xfe\xff";
  if (!marked && (start[0] == 0) == (start[1] == 0)) return text;
  const std::endian order = start[0] == '\xfe' || start[0] == 0 ? std::endian::big : std::endian::little;
  if (marked) text->skip(2);
  origin& from = text->from();
  const std::stop_token stop = text->stop();
  return std::make_unique<input>(from, std::make_unique<utf16_source>(std::move(text), order), stop);
}

}  // namespace detail

std::string printable(std::string_view text) {
  constexpr std::string_view hex = "0123456789abcdef";
  std::string safe;
  while (!text.empty()) {
    const std::size_t length = detail::harmless_length(text);
    const auto byte = static_cast<unsigned char>(text[0]);
    if (length == 0) safe += {'\\', 'x', hex[byte / 16], hex[byte % 16]};
    safe += text.substr(0, length);
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return safe;
}

}  // namespace sluice::io
