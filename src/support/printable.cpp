#include "support/printable.hpp"

#include <algorithm>

#include "support/transcoder.hpp"

namespace sluice {
namespace {

/// Decodes the character that `text` starts with. Its length is 0 if there is none.
std::pair<char32_t, std::size_t> first_character(transcoder& from_utf8, std::string_view text) {
  wchar_t code = 0;
  std::string_view rest = text.substr(0, 4);
  from_utf8.convert(rest, {reinterpret_cast<char*>(&code), sizeof code});
  return {static_cast<char32_t>(code), rest.data() - text.data()};
}

bool is_harmless(char32_t code) {
  const bool control = code < 0x20 || (code >= 0x7f && code < 0xa0);
  const bool steers = code == 0x61c || code == 0x200e || code == 0x200f || (code >= 0x2028 && code <= 0x202e) ||
                      (code >= 0x2066 && code <= 0x2069);
  const bool noncharacter = (code >= 0xfdd0 && code <= 0xfdef) || (code & 0xfffe) == 0xfffe || code > 0x10ffff;
  return !control && !steers && !noncharacter;
}

}  // namespace

std::string printable(std::string_view text, std::size_t max_characters) {
  constexpr std::string_view hex = "0123456789abcdef";
  transcoder from_utf8("UTF-8", "WCHAR_T");
  std::string safe;
  for (; max_characters > 0 && !text.empty(); --max_characters) {
    const auto [code, length] = first_character(from_utf8, text);
    const std::string_view character = text.substr(0, std::max<std::size_t>(length, 1));
    if (is_harmless(code)) {
      safe += character;
    } else {
      for (const unsigned char byte : character) safe += {'\\', 'x', hex[byte / 16], hex[byte % 16]};
    }
    text.remove_prefix(character.size());
  }
  return text.empty() ? safe : safe + "…";
}

}  // namespace sluice
