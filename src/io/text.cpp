#include "io/text.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "io/bytes/layers.hpp"
#include "sluice/io/printable.hpp"
#include "support/transcoder.hpp"

std::string sluice::io::printable(std::string_view text) { return sluice::printable(text); }

namespace sluice::io::detail {

std::string excerpt(std::string_view text) {
  constexpr std::size_t longest = 60;
  return std::string("'").append(text.substr(0, longest)).append(text.size() > longest ? "...'" : "'");
}

std::string listed(const std::vector<std::string>& names) {
  constexpr std::size_t most = 12;
  std::string list;
  for (std::size_t i = 0; i < names.size() && i < most; ++i) list.append(i == 0 ? "" : ", ").append(excerpt(names[i]));
  if (names.size() > most) list.append(" and ").append(std::to_string(names.size() - most)).append(" more");
  return list;
}

std::string spelled(const std::vector<std::uint64_t>& shape) { return fmt::format("({})", fmt::join(shape, ", ")); }

std::size_t pick(const origin& from, const std::vector<std::string>& parts, const std::string& wanted,
                 const char* noun) {
  if (parts.empty()) from.fail("has no {}", noun);
  if (wanted.empty() && parts.size() > 1)
    from.fail("has {}; add :NAME to pick one of {}", counted(parts.size(), noun), listed(parts));
  const std::size_t index = wanted.empty() ? 0 : std::ranges::find(parts, wanted) - parts.begin();
  if (index == parts.size()) from.fail("has no {} {}, only {}", noun, excerpt(wanted), listed(parts));
  return index;
}

input_ptr as_utf8(input_ptr text) {
  // Without a mark, the zero byte of the first character gives the order.
  const std::string_view start = text->peek(2);
  if (start == "\xff\xfe" || start == "\xfe\xff" || (start.size() == 2 && (start[0] == 0) != (start[1] == 0))) {
    const auto utf16 =
        std::make_shared<transcoder>(start[0] == '\xfe' || start[0] == 0 ? "UTF-16BE" : "UTF-16LE", "UTF-8//IGNORE");
    text = converted(whole_frames(text, 2), [utf16](auto& rest, auto& out, bool) { out = utf16->take(rest); });
  }
  if (text->peek(1) == "\xef" && text->peek(3) == "\xef\xbb\xbf") text->skip(3);
  return text;
}

}  // namespace sluice::io::detail
