#include "io/unicode.hpp"

#include <algorithm>

#include "io/bytes/endian.hpp"
#include "io/bytes/layers.hpp"
#include "sluice/io/printable.hpp"
#include "support/printable.hpp"

namespace sluice::io {
namespace detail {
namespace {

constexpr bool is_surrogate(char32_t code_point) { return code_point >= 0xd800 && code_point < 0xe000; }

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

std::string printable(std::string_view text) { return sluice::printable(text); }

}  // namespace sluice::io
