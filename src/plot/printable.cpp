#include "plot/printable.hpp"

#include <array>
#include <bit>

namespace sluice::plot::detail {
namespace {

constexpr std::string_view replacement = "\uFFFD";

struct character {
  char32_t code = 0;  // also stands for a malformed byte
  std::size_t size_bytes = 1;
};

character first_character(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text.front());
  const std::size_t size = std::countl_one(lead);
  if (size == 0) return {lead};
  if (size == 1 || size > 4 || size > text.size()) return {};
  char32_t code = lead & (0x7F >> size);
  for (const char next : text.substr(1, size - 1)) {
    if ((next & 0xC0) != 0x80) return {};
    code = code << 6 | (next & 0x3F);
  }
  constexpr std::array<char32_t, 5> least_of_size{0, 0, 0x80, 0x800, 0x10000};
  return code < least_of_size[size] ? character{} : character{code, size};
}

bool is_printable(char32_t code) {
  const bool control = code < 0x20 || (code >= 0x7F && code < 0xA0);
  const bool surrogate = code >= 0xD800 && code <= 0xDFFF;
  const bool noncharacter = (code >= 0xFDD0 && code <= 0xFDEF) || (code & 0xFFFE) == 0xFFFE;
  return !control && !surrogate && !noncharacter && code <= 0x10FFFF;
}

}  // namespace

std::string printable(std::string_view text, std::size_t max_characters) {
  std::string result;
  for (std::size_t count = 0; count < max_characters && !text.empty(); ++count) {
    const auto [code, size] = first_character(text);
    result += is_printable(code) ? text.substr(0, size) : replacement;
    text.remove_prefix(size);
  }
  if (!text.empty()) result += "…";
  return result;
}

}  // namespace sluice::plot::detail
